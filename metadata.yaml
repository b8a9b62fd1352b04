display_name: Adaptive Tail Sampling Processor
type: adaptive_tail_sampling
github_project: adaptivetailsamplingprocessor/adaptivetailsamplingprocessor

status:
  class: processor
  stability:
    alpha: [traces, metrics, logs]
  disable_codecov_badge: true

tests:
  # Records are exported asynchronously, in different batches from those that they arrived in.
  skip_context_propagation: true
  # A logs pipeline needs a traces pipeline to follow.
  host: hostWithTracesPipeline(t, tt.name, factory, cfg)
  goleak:
    ignore:
      # After a redirect, valkey-go sleeps for up to a second before it reads a Cluster's slots, even if closed.
      any: ["github.com/valkey-io/valkey-go.(*call).DelayDo.func1"]
  config:
    rules:
      - name: default
        sampler:
          type: always_sample

attributes:
  cause:
    description: Whether a trace kept with probability 1 or a request caused the restore.
    type: string
    enum: [automatic, requested]
  decision:
    description: Whether the trace was kept or dropped.
    type: string
    enum: [kept, dropped]
  outcome:
    description: Whether the changed rules file was applied or rejected.
    type: string
    enum: [applied, rejected]
  period:
    description: The calendar period of the budget's volume, in UTC.
    type: string
    enum: [day, month]
  reason:
    description: For refusals, backlog, overload or storage. For losses, permanent_error, retries_exhausted, undecodable or shutdown. For the archive, slow_disk or write_error.
    type: string
  rule:
    description: A rule's name, or _unmatched, _eviction, _root_span_condition, _logs_always_keep or _removed.
    type: string
  sampler_algorithm:
    description: The algorithm of an adaptive sampler.
    type: string
    enum: [ema, windowed]
  sampler_type:
    description: The type of an adaptive sampler.
    type: string
    enum: [adaptive_percentage, adaptive_throughput]
  setting:
    description: The name of a setting.
    type: string
  trigger:
    description: The event that made a trace due.
    type: string
    enum: [root_span, trace_timeout, span_limit, eviction, shutdown, early]
  unit:
    description: The unit of a goal or a budget. All units except percent are per second, or per period in a metric with the attribute period.
    type: string
    enum: [percent, spans, traces, bytes]
  value:
    description: One of a rule's 20 highest-volume values of share_by, or `<other>` for the sum of the rest.
    type: string

telemetry:
  metrics:
    processor_adaptive_tail_sampling_archive_bytes:
      enabled: true
      stability: development
      description: Size of the archive's files, which archive.max_size_mib limits.
      unit: "By"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_archive_corrupt_reads:
      enabled: true
      stability: development
      description: Reads that skipped a truncated or corrupt part of the archive.
      unit: "{reads}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_archive_lookups_skipped:
      enabled: true
      stability: development
      description: Kept traces that were not looked up in an archive, because the queue of automatic restores was full.
      unit: "{traces}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_archive_reach:
      enabled: true
      stability: development
      description: Age of the oldest drop in the archive.
      unit: "s"
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_archive_records_skipped:
      enabled: true
      stability: development
      description: Dropped spans and log records that could not be archived.
      unit: "{records}"
      attributes: [reason]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_budget_kept:
      enabled: true
      stability: development
      description: Volume per second that a rule is expected to keep with the budget applied.
      unit: "{units}"
      attributes: [rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_limit:
      enabled: true
      stability: development
      description: The budget's throughput limit per second, for the whole fleet. Absent if the budget has only a volume.
      unit: "{units}"
      attributes: [unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_first_rule_forecast:
      enabled: true
      stability: development
      description: Volume that the first rule would reach by the end of the period if nothing limited it from now on, for the whole fleet. Absent if that rule is a catch-all.
      unit: "{units}"
      attributes: [period, rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_forecast:
      enabled: true
      stability: development
      description: Volume that is expected to be spent by the end of the period, for the whole fleet.
      unit: "{units}"
      attributes: [period, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_limit:
      enabled: true
      stability: development
      description: The budget's volume, prorated for the recorded part of the period, for the whole fleet.
      unit: "{units}"
      attributes: [period, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_rule_forecast:
      enabled: true
      stability: development
      description: Volume that a rule is expected to spend by the end of the period, for the whole fleet.
      unit: "{units}"
      attributes: [period, rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_rule_spent:
      enabled: true
      stability: development
      description: Volume that a rule has spent in the period, for the whole fleet.
      unit: "{units}"
      attributes: [period, rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_share_forecast:
      enabled: true
      stability: development
      description: Volume that a rule is expected to spend on one value of share_by by the end of the period, for the whole fleet.
      unit: "{units}"
      attributes: [period, rule, unit, value]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_share_spent:
      enabled: true
      stability: development
      description: Volume that a rule has spent on one value of share_by in the period, for the whole fleet.
      unit: "{units}"
      attributes: [period, rule, unit, value]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_spent:
      enabled: true
      stability: development
      description: Volume spent in the period, for the whole fleet.
      unit: "{units}"
      attributes: [period, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_period_unrecorded:
      enabled: true
      stability: development
      description: Time at the start of the period that has no spending history, after a first start or a loss of the history.
      unit: "s"
      attributes: [period]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_budget_wanted:
      enabled: true
      stability: development
      description: Volume per second that a rule would keep without the budget.
      unit: "{units}"
      attributes: [rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_buffer_bytes:
      enabled: true
      stability: development
      description: Memory used by pending and undelivered records, which max_buffer_mib limits.
      unit: "By"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_buffer_limit_bytes:
      enabled: true
      stability: development
      description: max_buffer_mib, in bytes.
      unit: "By"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_buffer_undelivered_bytes:
      enabled: true
      stability: development
      description: The part of buffer_bytes used by kept records that await delivery.
      unit: "By"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_bytes_kept:
      enabled: true
      stability: development
      description: The size of kept spans as uncompressed OTLP protobuf, including their resources, scopes and annotations.
      unit: "By"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_decision_cache_reach:
      enabled: true
      stability: development
      description: Time span that the cache of kept or of dropped decisions covers. A span that arrives later than this starts a new trace.
      unit: "s"
      attributes: [decision]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_decision_sample_rate:
      enabled: true
      stability: development
      description: The sample rate of each decision (N in 1-in-N), including upstream sampling.
      unit: "{traces}"
      attributes: [rule]
      histogram:
        value_type: double
        bucket_boundaries: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 10000, 100000]

    processor_adaptive_tail_sampling_decision_triggers:
      enabled: true
      stability: development
      description: Decisions, by the first event that made the trace due.
      unit: "{decisions}"
      attributes: [trigger]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_delivery_retries:
      enabled: true
      stability: development
      description: Export requests that the next consumer rejected and that will be retried.
      unit: "{requests}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_fingerprint_duration:
      enabled: true
      stability: development
      description: Time taken to build a trace's fingerprint.
      unit: "us"
      attributes: [rule]
      histogram:
        value_type: double
        bucket_boundaries: [0.25, 0.5, 1, 2, 5, 10, 25, 100, 1000]

    processor_adaptive_tail_sampling_fleet_member_count:
      enabled: true
      stability: development
      description: The member count from fleet_tracker, by which throughputs are divided.
      unit: "{instances}"
      gauge:
        value_type: int

    processor_adaptive_tail_sampling_fleet_members:
      enabled: true
      stability: development
      description: Live members of the fleet, including this one.
      unit: "{members}"
      gauge:
        value_type: int

    processor_adaptive_tail_sampling_fleet_store_errors:
      enabled: true
      stability: development
      description: Calls to the fleet's store that failed.
      unit: "{errors}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_fleet_store_up:
      enabled: true
      stability: development
      description: 1 if the fleet's store is available, 0 while this member decides locally.
      unit: "{state}"
      gauge:
        value_type: int

    processor_adaptive_tail_sampling_fleet_tracker_errors:
      enabled: true
      stability: development
      description: Member counts from fleet_tracker that were below 1, and were ignored.
      unit: "{errors}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_groups:
      enabled: true
      stability: development
      description: Cached groups of traces, formed by group_by or follow_links.
      unit: "{groups}"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_incoming_tracestate_unparseable:
      enabled: true
      stability: development
      description: Kept spans whose tracestate had invalid entries. They are exported with only the valid entries.
      unit: "{spans}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_lateness:
      enabled: true
      stability: development
      description: Time from a trace's decision to the arrival of its late spans, recorded once per trace and decision cycle.
      unit: "s"
      histogram:
        value_type: double
        bucket_boundaries: [1, 2, 5, 10, 20, 40, 60, 120, 300, 600, 1800, 3600]

    processor_adaptive_tail_sampling_log_records_archived:
      enabled: true
      stability: development
      description: Dropped log records that were written to the archive.
      unit: "{records}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_log_records_delivered:
      enabled: true
      stability: development
      description: Log records that the next consumer accepted.
      unit: "{records}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_log_records_dropped:
      enabled: true
      stability: development
      description: Log records of dropped traces.
      unit: "{records}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_log_records_kept:
      enabled: true
      stability: development
      description: Log records kept for export.
      unit: "{records}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_log_records_lost:
      enabled: true
      stability: development
      description: Kept log records that will never be delivered.
      unit: "{records}"
      attributes: [reason]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_log_records_received:
      enabled: true
      stability: development
      description: Log records admitted.
      unit: "{records}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_log_records_refused:
      enabled: true
      stability: development
      description: Log records refused with a retryable error, and not admitted.
      unit: "{records}"
      attributes: [reason]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_log_records_restored:
      enabled: true
      stability: development
      description: Log records that were read from the archive and queued for export.
      unit: "{records}"
      attributes: [cause]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_ottl_eval_errors:
      enabled: true
      stability: development
      description: OTTL condition evaluations that returned an error, and were treated as false.
      unit: "{errors}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_root_span_condition_multiple_matches:
      enabled: true
      stability: development
      description: Traces in which more than one span matched root_span_condition.
      unit: "{traces}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_rule_throttled:
      enabled: true
      stability: development
      description: 1 while max_throughput or the budget is lowering the probability of an always_sample rule that has conditions, and otherwise 0.
      unit: "1"
      attributes: [rule]
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_rules_file_reloads:
      enabled: true
      stability: development
      description: Reloads of the rules file, by outcome.
      unit: "{reloads}"
      attributes: [outcome]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_rules_file_valid:
      enabled: true
      stability: development
      description: 1 if the current rules file is active, 0 if it was rejected.
      unit: "{state}"
      gauge:
        value_type: int

    processor_adaptive_tail_sampling_sampler_achieved:
      enabled: true
      stability: development
      description: Recent expected value of the volume that a rule keeps.
      unit: "{units}"
      attributes: [rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_sampler_goal:
      enabled: true
      stability: development
      description: The target volume of a rule's sampler.
      unit: "{units}"
      attributes: [rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_sampler_keys:
      enabled: true
      stability: development
      description: Fingerprints that a rule's sampler tracks.
      unit: "{keys}"
      attributes: [rule]
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_sampler_keyspace_size:
      enabled: true
      stability: development
      description: The value of sampler_keys, labelled with the sampler's type and algorithm.
      unit: "{keys}"
      attributes: [rule, sampler_type, sampler_algorithm]
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_sampler_offered:
      enabled: true
      stability: development
      description: The value that sampler_achieved would have if the rule kept every trace that it matches.
      unit: "{units}"
      attributes: [rule, unit]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_sampler_overflow_share:
      enabled: true
      stability: development
      description: Fraction of a rule's volume, from 0 to 1, whose fingerprint is not tracked.
      unit: "{share}"
      attributes: [rule]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_sampler_request_count:
      enabled: true
      stability: development
      description: Traces for which an adaptive sampler has computed a probability.
      unit: "{requests}"
      attributes: [rule, sampler_type, sampler_algorithm]
      sum:
        value_type: int
        monotonic: true
        async: true

    processor_adaptive_tail_sampling_share_kept:
      enabled: true
      stability: development
      description: Volume per second that a rule is expected to keep for one value of share_by.
      unit: "{units}"
      attributes: [rule, unit, value]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_share_offered:
      enabled: true
      stability: development
      description: Volume per second that a rule matches for one value of share_by.
      unit: "{units}"
      attributes: [rule, unit, value]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_span_metrics_export_errors:
      enabled: true
      stability: development
      description: Exports of span metrics that failed.
      unit: "{errors}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_span_metrics_spans_lost:
      enabled: true
      stability: development
      description: Spans that the exported span metrics will never include, because their export was abandoned.
      unit: "{spans}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_span_metrics_spans_overflowed:
      enabled: true
      stability: development
      description: Spans that span metrics counted in an overflow series.
      unit: "{spans}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_archived:
      enabled: true
      stability: development
      description: Dropped spans that were written to the archive.
      unit: "{spans}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_delivered:
      enabled: true
      stability: development
      description: Spans that the next consumer accepted.
      unit: "{spans}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_dropped:
      enabled: true
      stability: development
      description: Spans of dropped traces, including late spans.
      unit: "{spans}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_kept:
      enabled: true
      stability: development
      description: Spans of kept traces, including late spans.
      unit: "{spans}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_late:
      enabled: true
      stability: development
      description: Spans that arrived after their trace was decided and its waits had expired.
      unit: "{spans}"
      attributes: [decision]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_lost:
      enabled: true
      stability: development
      description: Kept spans that will never be delivered.
      unit: "{spans}"
      attributes: [reason]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_pending:
      enabled: true
      stability: development
      description: Spans that await a decision.
      unit: "{spans}"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_spans_received:
      enabled: true
      stability: development
      description: Spans admitted. Equal to the sum of kept, dropped, untraced and pending spans.
      unit: "{spans}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_refused:
      enabled: true
      stability: development
      description: Spans refused with a retryable error, and not admitted.
      unit: "{spans}"
      attributes: [reason]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_restored:
      enabled: true
      stability: development
      description: Spans that were read from the archive and queued for export.
      unit: "{spans}"
      attributes: [cause]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_spans_undelivered:
      enabled: true
      stability: development
      description: Kept spans that await delivery.
      unit: "{spans}"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_spans_untraced:
      enabled: true
      stability: development
      description: Spans with an empty trace ID, which are forwarded unchanged.
      unit: "{spans}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_storage_damaged_records:
      enabled: true
      stability: development
      description: Corrupt records in storage that were skipped at startup.
      unit: "{records}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_storage_write_errors:
      enabled: true
      stability: development
      description: Writes to the storage extension that failed.
      unit: "{errors}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_suggested_setting:
      enabled: true
      stability: development
      description: The value of a setting that would have prevented recent partial traces, in seconds for a wait, or 0 if no value can be computed. Present for 10 minutes after a partial trace.
      unit: "{units}"
      attributes: [setting]
      gauge:
        value_type: double
        async: true

    processor_adaptive_tail_sampling_trace_span_count:
      enabled: true
      stability: development
      description: Spans in a trace when it was decided.
      unit: "{spans}"
      attributes: [rule]
      histogram:
        value_type: int
        bucket_boundaries: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 50000]

    processor_adaptive_tail_sampling_traces_active:
      enabled: true
      stability: development
      description: Traces that await a decision.
      unit: "{traces}"
      gauge:
        value_type: int
        async: true

    processor_adaptive_tail_sampling_traces_dropped:
      enabled: true
      stability: development
      description: Traces dropped, by the rule that matched.
      unit: "{traces}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_traces_evicted:
      enabled: true
      stability: development
      description: Traces decided before their waits expired, because the buffer was full.
      unit: "{traces}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_traces_grouped:
      enabled: true
      stability: development
      description: Traces that inherited their rule or threshold from another trace of their group.
      unit: "{traces}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_traces_inconsistent_threshold:
      enabled: true
      stability: development
      description: Traces whose incoming ot=th was above their randomness.
      unit: "{traces}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_traces_mixed_upstream:
      enabled: true
      stability: development
      description: Traces whose spans arrived with different upstream thresholds.
      unit: "{traces}"
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_traces_partial:
      enabled: true
      stability: development
      description: Traces that were exported partially, because late spans changed the outcome.
      unit: "{traces}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_traces_rejudged:
      enabled: true
      stability: development
      description: Traces that were reevaluated for late spans and matched a rule with a higher probability, by the new rule.
      unit: "{traces}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_traces_sampled:
      enabled: true
      stability: development
      description: Traces kept, by the rule that matched.
      unit: "{traces}"
      attributes: [rule]
      sum:
        value_type: int
        monotonic: true

    processor_adaptive_tail_sampling_wait:
      enabled: true
      stability: development
      description: The effective decision_delay and trace_timeout. Buffer pressure shortens those that are not configured.
      unit: "s"
      attributes: [setting]
      gauge:
        value_type: double
        async: true
