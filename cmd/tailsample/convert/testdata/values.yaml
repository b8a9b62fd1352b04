mode: deployment

image:
  repository: otel/opentelemetry-collector-contrib
  digest: sha256:0123
command:
  name: otelcol-contrib

config:
  processors:
    tail_sampling:
      policies:
        - {name: failed, type: status_code, status_code: {status_codes: [ERROR]}}

  exporters:
    otlp:
      endpoint: backend:4317 # Over TLS.

  service:
    pipelines:
      traces:
        processors:
        - memory_limiter
        - tail_sampling
        - batch
        exporters: [otlp]
      logs:
        exporters: [otlp]

replicaCount:   1
