# Settings common to all candidates.
receivers:
  otlp:
    protocols:
      grpc: {include_metadata: true, max_recv_msg_size_mib: 64}
      http: {include_metadata: true}
exporters:
  otlp_grpc:
    endpoint: {{.Sink}}
    tls: {insecure: true}
    compression: none
{{- if .SpanMetrics}}
  otlp_grpc/metrics: {endpoint: "{{.Sink}}", tls: {insecure: true}, compression: none}
{{- end}}
extensions:
  pprof: {endpoint: "{{or .Pprof "127.0.0.1:0"}}"}
service:
  extensions: [{{if .Pprof}}pprof,{{end}} {{if .Storage}}file_storage{{end}}]
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_grpc]}
{{- if .Logs}}
    logs: {receivers: [otlp], exporters: [otlp_grpc]}
{{- end}}
