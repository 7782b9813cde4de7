apiVersion: apps/v1
kind: Deployment
metadata:
  name: rally-collector
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rally-collector
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rally-collector
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: collector
          image: otel/opentelemetry-collector:0.135.0
          args: [--config=/etc/collector/config.yaml]
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: health, containerPort: 13133}
          readinessProbe:
            httpGet: {path: /, port: health}
          livenessProbe:
            httpGet: {path: /, port: health}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/collector, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: rally-collector
---
apiVersion: v1
kind: Service
metadata:
  name: rally-collector
spec:
  selector:
    app.kubernetes.io/name: rally-collector
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rally-collector
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: rally-collector
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 4317, protocol: TCP}
        - {port: 4318, protocol: TCP}
      from:
        - podSelector: {}
