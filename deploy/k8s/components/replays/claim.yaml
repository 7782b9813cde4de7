apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rally-replays
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
