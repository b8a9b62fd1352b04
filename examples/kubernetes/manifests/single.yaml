# One Collector with storage, as plain manifests; see docs/deployment.md.
# Set the image and OTLP_BACKEND.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sampler
data:
  collector.yaml: |
    receivers:
      otlp:
        protocols:
          grpc:
            # IPv6 addresses need the brackets, and IPv4 addresses allow them.
            endpoint: "[${env:LISTEN_HOST:-localhost}]:4317"
            # Limits the concurrent requests, and so the memory, of each connection.
            max_concurrent_streams: 8
          http:
            endpoint: "[${env:LISTEN_HOST:-localhost}]:4318"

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
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sampler
spec:
  # A second replica would see only part of each trace. To scale out, use fleet.yaml.
  replicas: 1
  serviceName: sampler
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: sampler}
  template:
    metadata:
      labels: {app: sampler}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8888"
    spec:
      # The processor takes up to 25 s to stop, after the receiver has closed.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        # Lets the image's user write to the volume.
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: otelcol-adaptive:0.3.0
          args: [--config, /etc/sampler/collector.yaml]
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
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: metrics, containerPort: 8888}
          # Allows five minutes to recover the spans on the volume.
          startupProbe:
            httpGet: {path: /, port: 13133}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /, port: 13133}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /, port: 13133}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sampler}
            - {name: storage, mountPath: /var/lib/otelcol}
      volumes:
        - name: config
          configMap: {name: sampler}
  volumeClaimTemplates:
    - metadata:
        name: storage
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # 4 GiB for the archive, and the rest for storage.
          requests: {storage: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: sampler
spec:
  selector: {app: sampler}
  ports:
    - {name: otlp-grpc, port: 4317, appProtocol: grpc}
    - {name: otlp-http, port: 4318}
