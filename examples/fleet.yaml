# One member of a fleet; see docs/deployment.md. Run any number of them behind any
# load balancer: they keep traces complete and share their goals. Set:
#   LISTEN_HOST      the address to listen on, such as the pod's IP
#   VALKEY_ENDPOINT  the host:port of Valkey or Redis
#   VALKEY_PASSWORD  its password, if it has one
#   OTLP_BACKEND     the backend's host:port, over TLS
#   STORAGE_DIR      a persistent directory of 8 GiB, used only by this Collector
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-localhost}:4317
        # Limits the concurrent requests, and so the memory, of each connection.
        max_concurrent_streams: 8
      http:
        endpoint: ${env:LISTEN_HOST:-localhost}:4318

extensions:
  # Stores pending and undelivered spans across a restart or crash.
  file_storage:
    directory: &storage ${env:STORAGE_DIR:-/var/lib/otelcol/storage}
    create_directory: true
    # Without fsync, a power failure can corrupt the file.
    fsync: true
    compaction:
      directory: *storage
      on_rebound: true

processors:
  adaptive_tail_sampling:
    storage: file_storage
    # Keeps dropped traces, to complete late errors and to restore them on request.
    archive:
      directory: ${env:STORAGE_DIR:-/var/lib/otelcol/storage}/archive
      max_size_mib: 4096
    # The status page, and restores. Another host needs tls and auth here.
    debug:
      endpoint: ${env:STATUS_ENDPOINT:-localhost:55690}
    fleet:
      endpoints: ["${env:VALKEY_ENDPOINT:-localhost:6379}"]
      password: ${env:VALKEY_PASSWORD:-}
      # Remove this if the store has TLS.
      tls:
        insecure: true
    rules:
      - name: keep-errors
        conditions:
          - span.status.code == STATUS_CODE_ERROR
        sampler:
          type: always_sample
      - name: default
        sampler:
          type: adaptive_throughput
          # Spans per second for the entire fleet, at any member count.
          goal_throughput: 1000
          fingerprint_attributes:
            - entry.resource.attributes["service.name"]
            - entry.name

exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_BACKEND:-localhost:14317}
    # A timed-out request is retried, which can duplicate spans.
    timeout: 30s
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
