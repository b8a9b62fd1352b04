# The Collector that `make bench` runs. It has every candidate but contrib's processor; see manifest-contrib.yaml.
dist:
  name: otelcol-bench
  description: Adaptive tail sampling and tail_sampling, for benchmarks
  output_path: .build/bench

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0
  - gomod: github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor v0.0.0
    import: github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/otlpsamplingreceiver
    path: .

processors:
  - gomod: github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor v0.0.0
    path: .
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/tailsamplingprocessor v0.165.0

connectors:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector v0.165.0

exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/loadbalancingexporter v0.164.1

extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/pprofextension v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0
