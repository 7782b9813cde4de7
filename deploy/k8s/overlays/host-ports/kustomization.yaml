# Players go straight to the host that runs their match, with one node to a host. The hosts'
# addresses must be ones that players can reach, with 7401/TCP, 7402/UDP and 7404/UDP open.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rally
resources:
  - namespace.yaml
  - ../../base
images:
  - name: rally
    newName: registry.example.com/rally
    newTag: v1
patches:
  - target: {kind: Deployment, name: rally}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/ports/1/name, value: ws}
      - {op: add, path: /spec/template/spec/containers/0/ports/1/hostPort, value: 7401}
      - {op: test, path: /spec/template/spec/containers/0/ports/2/name, value: udp}
      - {op: add, path: /spec/template/spec/containers/0/ports/2/hostPort, value: 7402}
      - {op: test, path: /spec/template/spec/containers/0/ports/5/name, value: webtransport}
      - {op: add, path: /spec/template/spec/containers/0/ports/5/hostPort, value: 7404}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: rally
      spec:
        strategy:
          # A new pod cannot start on a host until the old one frees its ports.
          rollingUpdate:
            maxSurge: 0
            maxUnavailable: 1
        template:
          spec:
            containers:
              - name: rally
                env:
                  - name: HOST_IP
                    valueFrom:
                      fieldRef:
                        fieldPath: status.hostIP
                  - {name: RALLY_PUBLIC_UDP, value: "$(HOST_IP):7402"}
                  - {name: RALLY_PUBLIC_WS, value: "ws://$(HOST_IP):7401"}
                  - {name: RALLY_PUBLIC_WEBTRANSPORT, value: "https://$(HOST_IP):7404"}
