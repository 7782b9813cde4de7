apiVersion: v1
kind: Namespace
metadata:
  name: rally
  labels:
    pod-security.kubernetes.io/enforce: restricted
