# Workers for a Temporal service, a PostgreSQL database and a collector that you already have.
# They need the Secret `council-worker`; see docs/runbook.md. Then: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/worker.yaml
  - kubernetes/disruption-budget.yaml
images:
  - name: durable-council
    newName: registry.example.com/durable-council
    newTag: 0.2.0
configMapGenerator:
  - name: council-environment
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal:7233
      - TEMPORAL_NAMESPACE=default
      - OTEL_EXPORTER_OTLP_ENDPOINT=http://otel-collector.observability:4318
      - OTEL_METRIC_EXPORT_INTERVAL=15000
  - name: council-config
    files: [config.toml]
