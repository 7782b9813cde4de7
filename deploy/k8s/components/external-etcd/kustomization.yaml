# Replaces the bundled etcd with yours, over mutual TLS. Create the Secret rally-etcd-tls, with
# ca.crt, tls.crt and tls.key, and set RALLY_ETCD in your overlay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: rally-env
    behavior: merge
    literals:
      # Rally leaves compaction to you: give etcd --auto-compaction-retention.
      - RALLY_ETCD_SHARED=true
      - RALLY_ETCD_CA=/etc/rally/etcd/ca.crt
      - RALLY_ETCD_CERT=/etc/rally/etcd/tls.crt
      - RALLY_ETCD_KEY=/etc/rally/etcd/tls.key
patches:
  - target:
      labelSelector: app.kubernetes.io/name=rally-etcd
    patch: |
      $patch: delete
      kind: Any
      metadata:
        name: any
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: rally
      spec:
        template:
          spec:
            containers:
              - name: rally
                volumeMounts:
                  - {name: etcd-tls, mountPath: /etc/rally/etcd, readOnly: true}
            volumes:
              - name: etcd-tls
                secret:
                  secretName: rally-etcd-tls
                  defaultMode: 288 # 0440
