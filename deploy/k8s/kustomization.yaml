# The base alone: a cluster for clients inside the same namespace. Players outside need an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
