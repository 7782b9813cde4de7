# Keeps replays and parked matches on a volume that every node mounts. It needs a storage class with ReadWriteMany.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - claim.yaml
configMapGenerator:
  - name: rally-env
    behavior: merge
    literals:
      - RALLY_STORAGE=/var/lib/rally/replays
patches:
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
                  - {name: replays, mountPath: /var/lib/rally/replays}
            volumes:
              - name: replays
                persistentVolumeClaim:
                  claimName: rally-replays
