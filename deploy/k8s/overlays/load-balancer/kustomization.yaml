# One address for the whole cluster, for UDP, wss and WebTransport. Put in your own host name and
# image, and create the Secrets rally-keys and rally-tls.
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
      - RALLY_PUBLIC_UDP=play.example.com:7402
      - RALLY_PUBLIC_WS=wss://play.example.com
      - RALLY_PUBLIC_WEBTRANSPORT=https://play.example.com:7404
      - RALLY_ORIGINS=*.example.com
      - RALLY_WS_TLS_CERT=/etc/rally/tls/tls.crt
      - RALLY_WS_TLS_KEY=/etc/rally/tls/tls.key
      - RALLY_WEBTRANSPORT_TLS_CERT=/etc/rally/tls/tls.crt
      - RALLY_WEBTRANSPORT_TLS_KEY=/etc/rally/tls/tls.key
images:
  - name: rally
    newName: registry.example.com/rally
    newTag: v1
patches:
  - patch: |
      apiVersion: v1
      kind: Service
      metadata:
        name: rally
        # For the AWS Load Balancer Controller, whose default is a private NLB. Other clouds ignore these.
        annotations:
          service.beta.kubernetes.io/aws-load-balancer-type: external
          service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
          service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
          # An NLB cannot probe UDP, so all ports are judged by the WebSocket's.
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-protocol: https
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-port: "7401"
          service.beta.kubernetes.io/aws-load-balancer-healthcheck-path: /healthz
      spec:
        type: LoadBalancer
        ports:
          - $patch: replace
          - {name: wss, port: 443, targetPort: ws, protocol: TCP}
          - {name: udp, port: 7402, targetPort: udp, protocol: UDP}
          - {name: webtransport, port: 7404, targetPort: webtransport, protocol: UDP}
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
                  - {name: tls, mountPath: /etc/rally/tls, readOnly: true}
            volumes:
              - name: tls
                secret:
                  secretName: rally-tls
                  defaultMode: 288 # 0440
