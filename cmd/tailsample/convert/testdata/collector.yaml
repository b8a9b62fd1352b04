# The sampling tier.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:POD_IP}:4317

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 2048
  tail_sampling/main:
    decision_wait: 10s
    num_traces: 100000
    expected_new_traces_per_sec: 500
    decision_cache:
      sampled_cache_size: 200000
    policies:
      - name: baseline
        type: probabilistic
        probabilistic: {sampling_percentage: 5}
      # On call asked for these.
      - name: errors
        type: status_code
        status_code: {status_codes: [ERROR]}
      - name: slow-checkout
        type: and
        and:
          and_sub_policy:
            - name: checkout
              type: string_attribute
              string_attribute: {key: service.name, values: [checkout, cart]}
            - name: slow
              type: latency
              latency: {threshold_ms: 500}
            - name: not-synthetic
              type: boolean_attribute
              boolean_attribute: {key: synthetic, value: true, invert_match: true}
      - name: server-faults
        type: numeric_attribute
        numeric_attribute: {key: http.response.status_code, min_value: 500, max_value: 599}
      - name: exceptions
        type: ottl_condition
        ottl_condition:
          error_mode: ignore
          spanevent: ['name == "exception"']
      - name: tenants
        type: composite
        composite:
          max_total_spans_per_second: 1000
          composite_sub_policy:
            - name: gold
              type: string_attribute
              string_attribute: {key: tier, values: [gold]}
            - name: large
              type: span_count
              span_count: {min_spans: 50}
          rate_allocation:
            - {policy: gold, percent: 80}
            - {policy: large, percent: 20}
      - name: health-checks
        type: drop
        drop:
          drop_sub_policy:
            - name: path
              type: string_attribute
              string_attribute: {key: url.path, values: ['^/health\w*$'], enabled_regex_matching: true}

exporters:
  debug:

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, tail_sampling/main]
      exporters: [debug]
