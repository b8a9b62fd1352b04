# A fleet of three Collectors, for the OpenTelemetry Operator; see docs/deployment.md.
# It needs ../valkey.yaml. Set the image and OTLP_BACKEND.
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: sampler
spec:
  image: otelcol-adaptive:0.3.0
  # The Operator's upgrades rewrite a configuration for its own Collector's version.
  upgradeStrategy: none
  mode: statefulset
  replicas: 3

  env:
    # The backend's host:port, over TLS.
    - name: OTLP_BACKEND
      value: backend:4317
    - name: LISTEN_HOST
      valueFrom:
        fieldRef: {fieldPath: status.podIP}
    # Set to limit_mib minus spike_limit_mib, so that Go collects garbage before spans are refused.
    - name: GOMEMLIMIT
      value: 950MiB
    - name: VALKEY_PASSWORD
      valueFrom:
        secretKeyRef: {name: sampler-valkey, key: password}
  resources:
    requests: {cpu: "1", memory: 1536Mi}
    limits: {memory: 1536Mi}

  # The Operator derives the ports, Services, probes and Prometheus annotations from this configuration.
  config:
    receivers:
      otlp:
        protocols:
          grpc:
            # IPv6 addresses need the brackets, and IPv4 addresses allow them.
            endpoint: "[${env:LISTEN_HOST:-localhost}]:4317"
            # Limits the concurrent requests, and so the memory, of each connection.
            max_concurrent_streams: 8
            # A Service balances connections, so gRPC clients must reconnect to reach a new pod. HTTP clients are unaffected.
            keepalive:
              server_parameters:
                max_connection_age: 1m
          http:
            endpoint: "[${env:LISTEN_HOST:-localhost}]:4318"

    extensions:
      # Stays healthy while the backend or the store is down, since the pod can still accept spans.
      health_check:
        endpoint: "[${env:LISTEN_HOST:-localhost}]:13133"
      # Stores pending and undelivered spans across a restart or crash.
      file_storage:
        directory: ${env:STORAGE_DIR:-/var/lib/otelcol/storage}
        create_directory: true
        # Without fsync, a power failure can corrupt the file.
        fsync: true
        compaction:
          directory: ${env:STORAGE_DIR:-/var/lib/otelcol/storage}
          on_rebound: true
          cleanup_on_start: true

    processors:
      memory_limiter:
        check_interval: 1s
        limit_mib: 1200
        spike_limit_mib: 250
      adaptive_tail_sampling:
        storage: file_storage
        # Keeps dropped traces, to complete late errors and to restore them on request.
        archive:
          directory: ${env:STORAGE_DIR:-/var/lib/otelcol/storage}/archive
          max_size_mib: 4096
        # The status page, and restores. Another host needs kubectl port-forward.
        debug:
          endpoint: ${env:STATUS_ENDPOINT:-localhost:55690}
        # After a scale-down, no pod would recover the pending traces on this volume.
        drain_on_shutdown: true
        fleet:
          endpoints: ["${env:VALKEY_ENDPOINT:-sampler-valkey:6379}"]
          password: ${env:VALKEY_PASSWORD:-}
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
      extensions: [health_check, file_storage]
      pipelines:
        traces:
          receivers: [otlp]
          processors: [memory_limiter, adaptive_tail_sampling]
          exporters: [otlp_grpc]
      telemetry:
        metrics:
          readers:
            - pull:
                exporter:
                  prometheus:
                    host: "[${env:LISTEN_HOST:-localhost}]"
                    port: 8888

  volumeClaimTemplates:
    - metadata:
        name: storage
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # 4 GiB for the archive, and the rest for storage.
          requests: {storage: 8Gi}
  volumeMounts:
    - {name: storage, mountPath: /var/lib/otelcol}

  # Allows five minutes to recover the spans on the volume.
  startupProbe: {periodSeconds: 2, failureThreshold: 150}
  readinessProbe: {timeoutSeconds: 5}
  livenessProbe: {timeoutSeconds: 5}
  # Gives the Service time to remove the pod before the receiver closes.
  lifecycle:
    preStop:
      sleep: {seconds: 5}
  # The processor takes up to 25 s to stop, after the receiver has closed.
  terminationGracePeriodSeconds: 60
  # Node drains evict one member at a time.
  podDisruptionBudget: {maxUnavailable: 1}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {app.kubernetes.io/name: sampler-collector}

  podSecurityContext:
    runAsNonRoot: true
    # Lets the image's user write to the volume.
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
