# One Collector with the otlp_sampling receiver and storage, for the OpenTelemetry Operator;
# see docs/deployment.md. Set the image and OTLP_BACKEND.
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata:
  name: sampler
spec:
  image: otelcol-adaptive:0.3.0
  # The Operator's upgrades rewrite a configuration for its own Collector's version.
  upgradeStrategy: none
  mode: statefulset
  # A second replica would see only part of each trace. To scale out, use fleet.yaml.
  replicas: 1

  env:
    # The backend's host:port, over TLS.
    - name: OTLP_BACKEND
      value: backend:4317
    - name: LISTEN_HOST
      valueFrom:
        fieldRef: {fieldPath: status.podIP}
    # The Operator's default is the container's whole memory limit, which leaves no margin.
    - name: GOMEMLIMIT
      value: 1200MiB
  resources:
    requests: {cpu: "1", memory: 1536Mi}
    limits: {memory: 1536Mi}

  # The Operator derives no ports from otlp_sampling, and creates no Service without them.
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: 4317, protocol: TCP, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: 4318, protocol: TCP, appProtocol: http}

  # The Operator derives the probes and Prometheus's annotations from this.
  config:
    receivers:
      # It limits its requests in flight, so it needs no memory_limiter.
      otlp_sampling:
        protocols:
          grpc:
            # IPv6 addresses need the brackets, and IPv4 addresses allow them.
            endpoint: "[${env:LISTEN_HOST:-localhost}]:4317"
          http:
            endpoint: "[${env:LISTEN_HOST:-localhost}]:4318"
        sampling:
          storage: file_storage
          # Keeps dropped traces, to complete late errors and to restore them on request.
          archive:
            directory: ${env:STORAGE_DIR:-/var/lib/otelcol/storage}/archive
            max_size_mib: 4096
          # The status page, and restores. Another host needs kubectl port-forward.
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

    extensions:
      # Stays healthy while the backend is down, since the pod can still accept spans.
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

    exporters:
      otlp_grpc:
        endpoint: ${env:OTLP_BACKEND:-localhost:14317}
        # A timed-out request is retried, which can duplicate spans.
        timeout: 30s
        # The receiver queues and retries. The exporter's queue would lose spans at shutdown.
        sending_queue:
          enabled: false
        retry_on_failure:
          enabled: false

    service:
      extensions: [health_check, file_storage]
      pipelines:
        traces:
          receivers: [otlp_sampling]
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
  # The receiver takes up to 25 s to stop, after 5 s for its last requests.
  terminationGracePeriodSeconds: 60

  podSecurityContext:
    runAsNonRoot: true
    # Lets the image's user write to the volume.
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
