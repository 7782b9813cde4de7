# For players. Any pod takes any player, and relays to the pod that owns the match.
apiVersion: v1
kind: Service
metadata:
  name: rally
spec:
  selector:
    app.kubernetes.io/name: rally
  ports:
    - {name: ws, port: 7401, targetPort: ws}
    - {name: udp, port: 7402, targetPort: udp, protocol: UDP}
    - {name: webtransport, port: 7404, targetPort: webtransport, protocol: UDP}
---
# For matchmakers and operators. No overlay exposes it outside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: rally-api
spec:
  selector:
    app.kubernetes.io/name: rally
  ports:
    - {name: api, port: 7400, targetPort: api}
