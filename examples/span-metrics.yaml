# Exact request counts and latencies for all the traffic, with exemplars that
# refer to kept traces. Set OTLP_BACKEND to the host:port of the backend for
# spans, and have Prometheus scrape localhost:8889.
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
    span_metrics:
      dimensions:
        - name: http.route
      metrics_flush_interval: 15s
    rules:
      - name: keep-errors
        conditions:
          - span.status.code == STATUS_CODE_ERROR
        sampler:
          type: always_sample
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
  prometheus:
    endpoint: localhost:8889
    # Exemplars need this format, and --enable-feature=exemplar-storage in Prometheus.
    enable_open_metrics: true

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [adaptive_tail_sampling]
      exporters: [otlp_grpc]
    metrics:
      receivers: [otlp]
      processors: [adaptive_tail_sampling]
      exporters: [prometheus]
