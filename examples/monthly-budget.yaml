# Exports 2 TB a month: all errors, and other traces by team; see docs/budget.md.
# Set OTLP_BACKEND to the backend's host:port, and STORAGE_DIR to a persistent directory.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:4317
      http:
        endpoint: localhost:4318

extensions:
  # Stores the spent volume, and pending and undelivered spans, across a restart or crash.
  file_storage:
    directory: ${env:STORAGE_DIR:-otelcol-storage}
    create_directory: true
    # Without fsync, a power failure can corrupt the file.
    fsync: true

processors:
  adaptive_tail_sampling:
    storage: file_storage
    budget:
      volume: 2TB
      period: month
      unit: bytes
    rules:
      - name: keep-errors
        conditions:
          - span.status.code == STATUS_CODE_ERROR
        sampler:
          type: always_sample
      - name: default
        sampler:
          type: adaptive_percentage
          goal_percentage: 100
          fingerprint_attributes:
            - entry.name
          share_by:
            - entry.resource.attributes["team"]
          # Any other team has the weight 1.
          share_weights: {payments: 5, search: 3, catalog: 2}

exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_BACKEND:-localhost:14317}
    # A timed-out request is retried, which can duplicate spans.
    timeout: 30s
    tls:
      insecure: true
    # The processor queues and retries. The exporter's queue would lose spans at shutdown.
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [adaptive_tail_sampling]
      exporters: [otlp_grpc]
