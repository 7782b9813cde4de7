# Three small nodes and one etcd, with the image rally:dev, on node ports 30401, 30402 and 30404.
# If your cluster does not forward those from 127.0.0.1, put its address below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rally
resources:
  - namespace.yaml
  - ../../base
configMapGenerator:
  - name: rally-env
    behavior: merge
    literals:
      - RALLY_PUBLIC_UDP=127.0.0.1:30402
      - RALLY_PUBLIC_WS=ws://127.0.0.1:30401
      - RALLY_PUBLIC_WEBTRANSPORT=https://127.0.0.1:30404
      - RALLY_ETCD=http://rally-etcd-0.rally-etcd:2379
      - RALLY_LOG_FORMAT=text
replicas:
  - {name: rally, count: 3}
  - {name: rally-etcd, count: 1}
patches:
  - patch: |
      $patch: delete
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata:
        name: rally
  - target: {kind: Service, name: rally}
    patch: |
      - {op: add, path: /spec/type, value: NodePort}
      - {op: add, path: /spec/ports/0/nodePort, value: 30401}
      - {op: add, path: /spec/ports/1/nodePort, value: 30402}
      - {op: add, path: /spec/ports/2/nodePort, value: 30404}
  - target: {kind: Deployment, name: rally}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 100m, memory: 64Mi}}
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: rally-etcd
      spec:
        template:
          spec:
            containers:
              - name: etcd
                env:
                  - {name: ETCD_INITIAL_CLUSTER, value: "rally-etcd-0=http://rally-etcd-0.rally-etcd:2380"}
