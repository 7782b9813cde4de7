# The keys have no default. Pods wait for the Secret rally-keys, with cluster-key and api-key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodes.yaml
  - services.yaml
  - scaling.yaml
  - etcd.yaml
  - network-policies.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: rally
    includeTemplates: true
# A change to either ConfigMap changes its name, and so rolls the nodes.
configMapGenerator:
  - name: rally-env
    literals:
      - RALLY_ETCD=http://rally-etcd-0.rally-etcd:2379,http://rally-etcd-1.rally-etcd:2379,http://rally-etcd-2.rally-etcd:2379
      - RALLY_ETCD_WAIT=0
      - RALLY_API=:7400
      - RALLY_PUBLIC_UDP=rally:7402
      - RALLY_PUBLIC_WS=ws://rally:7401
      - RALLY_PUBLIC_WEBTRANSPORT=https://rally:7404
      - RALLY_WEBTRANSPORT=:7404
      - RALLY_CLUSTER_KEY_FILE=/etc/rally/keys/cluster-key
      - RALLY_API_KEY_FILE=/etc/rally/keys/api-key
      - RALLY_CONFIG=/etc/rally/config/rally.yaml
      - RALLY_DRAIN_TIMEOUT=10m
      - RALLY_LOG_FORMAT=json
      - GOMEMLIMIT=900MiB
  - name: rally-config
    files:
      - rally.yaml
images:
  - name: rally
    newTag: dev
