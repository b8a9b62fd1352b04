# Serves the status page at http://localhost:55690. The Collector's own metrics, which
# monitoring/ has a dashboard and alerts for, are at http://localhost:8888/metrics.
# Set OTLP_BACKEND to the backend's host:port.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:4317
      http:
        endpoint: localhost:4318

extensions:
  # Stores pending and undelivered spans across a restart or crash.
  file_storage:
    directory: ${env:STORAGE_DIR:-otelcol-storage}
    create_directory: true
    # Without fsync, a power failure can corrupt the file.
    fsync: true

processors:
  adaptive_tail_sampling:
    storage: file_storage
    debug:
      # The page shows rules and fingerprints. Add tls and auth before other hosts can reach it.
      endpoint: localhost:55690
    rules:
      - name: keep-errors
        conditions:
          - span.status.code == STATUS_CODE_ERROR
        sampler:
          type: always_sample
          max_throughput: 500
      - name: default
        sampler:
          type: adaptive_percentage
          goal_percentage: 10
          fingerprint_attributes:
            - entry.resource.attributes["service.name"]
            - entry.name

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
