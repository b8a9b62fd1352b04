# tail_sampling cannot sample logs, so they pass through.
processors:
  tail_sampling:
    sampling_strategy: {{.Strategy}}
{{- if not .DefaultWaits}}
    decision_wait: {{.Hold}}
    decision_wait_after_root_received: {{.HoldAfterRoot}}
{{- end}}
    num_traces: {{.NumTraces}}
    expected_new_traces_per_sec: {{.TracesPerSecond}}
    decision_cache: {sampled_cache_size: 50000, non_sampled_cache_size: 100000}
    sample_on_first_match: true
    policies:
{{- range $i, $rule := .Rules}}
      - {name: rule-{{$i}}, {{$rule.Policy}}}
{{- end}}
      - {name: default, type: probabilistic, probabilistic: {sampling_percentage: {{.KeepPercent}}}}
exporters:
  # The exporter batches, because tail_sampling exports one trace at a time.
  otlp_grpc: {sending_queue: {block_on_overflow: true, batch: {}}}
{{- with .SpanMetrics}}
connectors:
  span_metrics: {{.}}
{{- end}}
service:
  pipelines:
    traces: {processors: [tail_sampling]}
{{- if .SpanMetrics}}
    traces/all: {receivers: [otlp], exporters: [span_metrics]}
    metrics: {receivers: [span_metrics], exporters: [otlp_grpc/metrics]}
{{- end}}
