# A sampler that loses nothing to a crash or to an outage of the backend; see
# docs/guarantees.md. It is sized for a container of 1.5 GiB. Set:
#   LISTEN_HOST   the address to listen on, such as the pod's IP
#   OTLP_BACKEND  the backend's host:port, over TLS
#   STORAGE_DIR   a persistent directory of 8 GiB, used only by this Collector
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-localhost}:4317
        # Under overload, requests wait in their clients instead of in this process.
        max_concurrent_streams: 8
      http:
        endpoint: ${env:LISTEN_HOST:-localhost}:4318

extensions:
  file_storage:
    directory: &storage ${env:STORAGE_DIR:-/var/lib/otelcol/storage}
    create_directory: true
    # Without fsync, a power failure can corrupt the file.
    fsync: true
    # Without compaction, the file stays at the size of its largest backlog.
    compaction:
      directory: *storage
      on_start: true
      on_rebound: true
      rebound_needed_threshold_mib: 256
      rebound_trigger_threshold_mib: 64
      cleanup_on_start: true

processors:
  # Limits decoded requests in the receiver, which max_buffer_mib does not cover.
  memory_limiter:
    check_interval: 1s
    limit_mib: 1200
    spike_limit_mib: 250
  adaptive_tail_sampling:
    max_buffer_mib: 256
    storage: file_storage
    # Keeps dropped traces, to complete late errors and to restore them on request.
    archive:
      directory: ${env:STORAGE_DIR:-/var/lib/otelcol/storage}/archive
      max_size_mib: 4096
    # The status page, and restores. Another host needs tls and auth here.
    debug:
      endpoint: ${env:STATUS_ENDPOINT:-localhost:55690}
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
    # The exporter's queue would accept spans before the backend has them, and a
    # crash would lose them. The processor queues on disk, and retries.
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, adaptive_tail_sampling]
      exporters: [otlp_grpc]
