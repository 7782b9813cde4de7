# Keeps replays and parked matches in a bucket. Set RALLY_STORAGE to yours, and put AWS_ACCESS_KEY_ID and
# AWS_SECRET_ACCESS_KEY in the Secret rally-s3, unless the pods have a role.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: rally-env
    behavior: merge
    literals:
      - RALLY_STORAGE=s3://<your bucket>/rally
patches:
  - target: {kind: Deployment, name: rally}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value:
          secretRef: {name: rally-s3, optional: true}
