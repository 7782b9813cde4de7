# An OpenTelemetry Collector, and nodes that send to it. Add your backend to config.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - collector.yaml
configMapGenerator:
  - name: rally-collector
    files:
      - config.yaml
  - name: rally-env
    behavior: merge
    literals:
      - OTEL_EXPORTER_OTLP_ENDPOINT=http://rally-collector:4317
      - OTEL_EXPORTER_OTLP_PROTOCOL=grpc
