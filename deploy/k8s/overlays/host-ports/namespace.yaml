apiVersion: v1
kind: Namespace
metadata:
  name: rally
  labels:
    # Every stricter level forbids host ports. The pods meet the restricted level in all else.
    pod-security.kubernetes.io/enforce: privileged
