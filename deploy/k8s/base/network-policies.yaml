# Only what comes in is limited: a game's services may call anywhere.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rally
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: rally
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 7401, protocol: TCP}
        - {port: 7402, protocol: UDP}
        - {port: 7404, protocol: UDP}
    - ports:
        - {port: 7403, protocol: TCP}
        - {port: 7403, protocol: UDP}
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: rally
    # Label the namespaces of your matchmaker and your Prometheus.
    - ports:
        - {port: 7400, protocol: TCP}
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              rally-api-access: "true"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rally-etcd
  labels:
    app.kubernetes.io/name: rally-etcd
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: rally-etcd
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 2379, protocol: TCP}
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: rally
    - ports:
        - {port: 2380, protocol: TCP}
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: rally-etcd
    - ports:
        - {port: 2381, protocol: TCP}
      from:
        - namespaceSelector:
            matchLabels:
              rally-api-access: "true"
