# The game on Kubernetes, behind one load balancer. Put in your image and host name, and see README.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rally
resources:
  - deploy/overlays/load-balancer
images:
  - name: registry.example.com/rally
    newName: registry.example.com/gems
    newTag: v1
configMapGenerator:
  - name: rally-env
    behavior: merge
    literals:
      - RALLY_PUBLIC_UDP=play.example.com:7402
      - RALLY_PUBLIC_WEBTRANSPORT=https://play.example.com:7404
      - RALLY_PUBLIC_WS=wss://play.example.com
      - RALLY_ORIGINS=play.example.com
  - name: rally-config
    behavior: replace
    files: [rally.yaml]
patches:
  # The lobby limits each address, so it must see the players' own.
  - target: {kind: Service, name: rally}
    patch: |
      - {op: add, path: /spec/externalTrafficPolicy, value: Local}
