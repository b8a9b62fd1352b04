processors:
  adaptive_tail_sampling:
{{- if not .DefaultWaits}}
    trace_timeout: {{.TraceTimeout}}
    decision_delay: {{.DecisionDelay}}
    num_traces: {{.NumTraces}}
    max_buffer_mib: 4096
{{- end}}
    decision_cache: {sampled_cache_size: 50000, non_sampled_cache_size: 100000}
{{- if .Storage}}
    storage: file_storage
    drain_on_shutdown: true
{{- end}}
{{- if .Store}}
    fleet: {endpoints: ["{{.Store}}"], tls: {insecure: true}}
{{- end}}
{{- with .SpanMetrics}}
    span_metrics: {{.}}
{{- end}}
{{- with .Setting}}
    {{.}}
{{- end}}
    rules:
{{- range $i, $rule := .Rules}}
      - {name: rule-{{$i}}, conditions: ['{{$rule.Condition}}'], sampler: {type: always_sample}}
{{- end}}
      - name: default
        sampler:
{{- if .Fingerprint}}
          type: adaptive_percentage
          goal_percentage: {{.KeepPercent}}
          fingerprint_attributes: [{{range .Fingerprint}}'{{.}}', {{end}}]
{{- else}}
          type: probabilistic
          sampling_percentage: {{.KeepPercent}}
{{- end}}
{{- range .Sampler}}
          {{.}}
{{- end}}
exporters:
  # As in the shipped examples, since the sampler batches, queues and retries.
  otlp_grpc: {sending_queue: {enabled: false}, retry_on_failure: {enabled: false}}
{{- if .Storage}}
extensions:
  file_storage: {directory: .}
{{- end}}
service:
  pipelines:
    traces: {processors: [adaptive_tail_sampling]}
{{- if .Logs}}
    logs: {processors: [adaptive_tail_sampling]}
{{- end}}
{{- if .SpanMetrics}}
    metrics: {receivers: [otlp], processors: [adaptive_tail_sampling], exporters: [otlp_grpc/metrics]}
{{- end}}
