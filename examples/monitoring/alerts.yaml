# Prometheus alert rules for adaptive_tail_sampling. List this file under rule_files.
groups:
  - name: adaptive_tail_sampling
    rules:
      - alert: TailSamplingEvictingTraces
        expr: rate(otelcol_processor_adaptive_tail_sampling_traces_evicted[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} decides {{ $value | humanize }} traces a second before they are complete'
          description: The buffer is full, so rules see parts of traces. Raise max_buffer_mib, or num_traces if it is set, or add Collectors.

      # The gauge is present for 10 minutes after each partial trace, so a single one does not fire this alert.
      - alert: TailSamplingTracesPartial
        expr: otelcol_processor_adaptive_tail_sampling_suggested_setting
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'Traces leave {{ $labels.instance }} partial, because late spans change their decision'
          description: >-
            {{ if eq $labels.setting "storage" }}Set storage, without drain_on_shutdown, so that traces wait through a restart.
            {{- else if eq $labels.setting "max_throughput" }}Raise max_throughput on the rule whose traces outgrow it.
            {{- else if eq $labels.setting "budget" }}Raise the budget, which some traces outgrow.
            {{- else }}Raise {{ $labels.setting }} to {{ printf "%.0f" $value }}{{ if match "_(delay|timeout)$" $labels.setting }}s{{ end }}.
            {{- end }}

      # otlp_sampling refuses some requests unread, and so cannot count their spans.
      - alert: TailSamplingRefusingSpans
        expr: |
          rate(otelcol_processor_adaptive_tail_sampling_spans_refused[5m]) > 0
          or rate(otelcol_receiver_otlp_sampling_requests_refused{signal="traces"}[5m]) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} refuses {{ $value | humanize }} {{ if $labels.receiver }}requests{{ else }}spans{{ end }} a second ({{ $labels.reason }})'
          description: >-
            Clients lose these spans once they stop retrying. For backlog, check the exporter and the backend;
            for overload or full, add CPU or Collectors; for slow, check the clients' network; for storage, check the disk.

      - alert: TailSamplingRefusingRequests
        expr: rate(otelcol_receiver_otlp_sampling_requests_refused{signal!="traces"}[5m]) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} refuses {{ $value | humanize }} requests of {{ $labels.signal }} a second ({{ $labels.reason }})'
          description: >-
            Clients lose this data once they stop retrying. For full, give a slow backend's exporter a sending_queue,
            or add CPU or Collectors; for slow, check the clients' network.

      - alert: TailSamplingDamagedSpans
        expr: increase(otelcol_receiver_otlp_sampling_spans_damaged[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} skipped about {{ $value | humanize }} spans in 10 minutes that cannot be decoded'
          description: They are lost. Fix or upgrade their sender, whose address is in the Collector's log and on its status page.

      # This reads the backlog and not the errors, so it covers every status code, an export that hangs,
      # and a backlog of one span. spans_delivered is absent until the first successful export.
      - alert: TailSamplingDeliveryStalled
        expr: |
          otelcol_processor_adaptive_tail_sampling_spans_undelivered > 0
          unless rate(otelcol_processor_adaptive_tail_sampling_spans_delivered[3m]) > 0
        for: 4m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} delivers no spans, and has a backlog of {{ $value | humanize }}'
          description: >-
            Check the backend, and the exporter's endpoint and credentials; the Collector's log and status page show the error.
            Clients are refused once the backlog reaches its limit.

      # One tenant's backend, or the backend for logs, can fail while other exports succeed.
      # The range is longer than the maximum backoff of 5 minutes.
      - alert: TailSamplingDeliveryRetrying
        expr: |
          increase(otelcol_processor_adaptive_tail_sampling_delivery_retries[7m]) > 0
          and min_over_time(otelcol_processor_adaptive_tail_sampling_buffer_undelivered_bytes[7m]) > 0
          unless ignoring (alertname, alertstate, severity) ALERTS{alertname="TailSamplingDeliveryStalled"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'Some exports from {{ $labels.instance }} keep failing, and its backlog does not drain'
          description: A backend is rate-limiting, or is down for one tenant or for logs. The Collector's log and status page show the error.

      # An exporter with a sending_queue has accepted the spans that it then fails to send, so the
      # processor cannot count them. Without a queue, the processor gets the error and retries, so
      # send_failed_spans is not a loss. That counter is absent until the first failure.
      - alert: TailSamplingLosingSpans
        expr: |
          increase(otelcol_processor_adaptive_tail_sampling_spans_lost[10m]) > 0
          or label_replace(
            sum by (job, instance, exporter) (
              (otelcol_exporter_send_failed_spans unless otelcol_exporter_send_failed_spans offset 10m)
              or increase(otelcol_exporter_send_failed_spans[10m])
            ) > 0
            and on (job, instance, exporter) otelcol_exporter_queue_capacity
            and on (job, instance) otelcol_processor_adaptive_tail_sampling_buffer_bytes,
            "reason", "exporter $1", "exporter", "(.*)"
          )
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} lost about {{ $value | humanize }} kept spans in 10 minutes ({{ $labels.reason }})'
          description: Adjusted counts at the backend are too low by these spans. The Collector's log has the cause.

      # A rule cannot keep more than it receives. The "and" clause excludes always_sample and probabilistic rules,
      # whose "goal" is only a limit. The "unless" clause excludes a goal of 100% that a budget's volume is meant to reduce.
      - alert: TailSamplingGoalMissed
        expr: |
          abs(
            avg_over_time(otelcol_processor_adaptive_tail_sampling_sampler_achieved[10m])
            /
            (
              avg_over_time((
                otelcol_processor_adaptive_tail_sampling_sampler_goal
                  < otelcol_processor_adaptive_tail_sampling_sampler_offered
                or otelcol_processor_adaptive_tail_sampling_sampler_offered
              )[10m:]) > 0
            )
            - 1
          ) > 0.25
          and ignoring (unit) (
            otelcol_processor_adaptive_tail_sampling_sampler_goal{unit="percent"}
            or otelcol_processor_adaptive_tail_sampling_sampler_keys
          )
          unless (
            otelcol_processor_adaptive_tail_sampling_sampler_goal{unit="percent"} == 100
            and ignoring (rule, period, unit) otelcol_processor_adaptive_tail_sampling_budget_period_limit
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'Rule {{ $labels.rule }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} off its goal'
          description: >-
            Under the goal, max_throughput or the budget may be holding it back. Over it, look at min_throughput
            and at late spans, which follow a decision whatever the budget.

      # The gauge stays at 1 for trace_timeout plus decision_delay, so with the default waits one burst does not fire this alert.
      - alert: TailSamplingKeepRuleThrottled
        expr: otelcol_processor_adaptive_tail_sampling_rule_throttled == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'A limit is making the always_sample rule {{ $labels.rule }} on {{ $labels.instance }} drop traces'
          description: >-
            Raise its max_throughput or the budget. The budget serves rules in order, so move this rule up,
            or give an earlier one, such as an incident's, a max_throughput.

      # Every member of a fleet reports the same values, so max gives one alert for the fleet. In the first two hours
      # the forecast extrapolates the recent demand, so the duration excludes short bursts.
      - alert: TailSamplingFirstRuleOverBudget
        expr: |
          max by (job, processor, rule, period) (
            otelcol_processor_adaptive_tail_sampling_budget_period_first_rule_forecast
            / ignoring (rule) group_left () otelcol_processor_adaptive_tail_sampling_budget_period_limit
          ) > 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: 'Rule {{ $labels.rule }} of {{ $labels.job }} alone is forecast to need {{ $value | humanizePercentage }} of this {{ $labels.period }}''s budget'
          description: The budget drops some of its traces, and nearly all traces of later rules. Narrow its conditions, or raise budget.volume.

      - alert: TailSamplingArchiveSkipping
        expr: rate(otelcol_processor_adaptive_tail_sampling_archive_records_skipped[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} does not archive {{ $value | humanize }} dropped records a second ({{ $labels.reason }})'
          description: >-
            They cannot be restored. For write_error, free space on the disk or lower archive.max_size_mib;
            for slow_disk, use a faster one.

      - alert: TailSamplingRulesFileRejected
        expr: otelcol_processor_adaptive_tail_sampling_rules_file_valid == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} has rejected its rules file'
          description: The previous rules still apply. Without storage, the Collector will not start again with this file. Its log and status page name the error.

      - alert: TailSamplingFleetStoreDown
        expr: otelcol_processor_adaptive_tail_sampling_fleet_store_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} cannot use the fleet''s store'
          description: It decides alone, at its last share of the budget, so traces that span members may be partial. It rejoins by itself.
