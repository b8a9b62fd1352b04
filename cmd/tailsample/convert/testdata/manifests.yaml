apiVersion: v1
kind: ConfigMap
metadata:
  name: sampler
data:
  processors.yaml: |
    processors:
      tail_sampling:
        policies:
          - {name: failed, type: status_code, status_code: {status_codes: [ERROR]}}
  pipelines.yaml: |
    service:
      pipelines:
        traces: {receivers: [otlp], processors: [tail_sampling], exporters: [debug]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sampler
spec:
  template:
    spec:
      containers:
      - name: another-collector
        image: otel/opentelemetry-collector-contrib:0.140.0
      - image: otel/opentelemetry-collector-contrib:0.140.0
        name: sampler
        command: [/otelcol-contrib, --config=/conf/processors.yaml, --config=/conf/pipelines.yaml]
        volumeMounts:
        - {name: conf, mountPath: /conf}
      volumes:
      - name: conf
        configMap: {name: sampler}
