package monitoring

import "testing"

// receiverAlerts has one instance for each of the receiver's errors, and a healthy one.
const receiverAlerts = `
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'otelcol_receiver_otlp_sampling_requests_refused{instance="a",signal="traces",reason="full"}', values: 0+60x30}
      - {series: 'otelcol_receiver_otlp_sampling_requests_refused{instance="b",signal="metrics",reason="full"}', values: 0+60x30}
      - {series: 'otelcol_receiver_otlp_sampling_requests_refused{instance="c",signal="logs",reason="slow"}', values: 0+60x30}
      - {series: 'otelcol_receiver_otlp_sampling_spans_damaged{instance="d"}', values: 0x10 9x20}
      - {series: 'otelcol_receiver_otlp_sampling_requests_refused{instance="healthy",signal="logs",reason="full"}', values: 0x10 1x20}
      - {series: 'otelcol_receiver_otlp_sampling_spans_damaged{instance="healthy"}', values: 0x30}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{instance="a",alertname="TailSamplingRefusingSpans"}', value: 1}
          - {labels: '{instance="b",alertname="TailSamplingRefusingRequests"}', value: 1}
          - {labels: '{instance="c",alertname="TailSamplingRefusingRequests"}', value: 1}
          - {labels: '{instance="d",alertname="TailSamplingDamagedSpans"}', value: 1}
      - expr: count by (instance) (ALERTS{instance=~"d|healthy"})
        eval_time: 25m
        exp_samples: []
`

func TestAlerts_FireForReceiverErrors(t *testing.T) {
	t.Parallel()
	runPromtool(t, receiverAlerts)
}

// In deliveryAlerts, every outage begins just after minute 10 and ends at minute 40.
const deliveryAlerts = `
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      # One span, and no successful export since the start.
      - {series: '$_spans_undelivered{instance="one-span"}', values: 0x10 1x28 0x20}
      # An export that hangs, and so returns no error.
      - {series: '$_spans_undelivered{instance="hanging"}', values: 5x10 100+100x28 5x20}
      - {series: '$_spans_delivered{instance="hanging"}', values: 0+100x10 1050x28 4000+100x20}
      # Every export fails, and the exporter has no queue.
      - {series: '$_spans_undelivered{instance="refused"}', values: 0x10 100+100x28 0x20}
      - {series: '$_buffer_undelivered_bytes{instance="refused"}', values: 0x10 100+100x28 0x20}
      - {series: '$_buffer_bytes{instance="refused"}', values: 1x60}
      - {series: '$_spans_delivered{instance="refused"}', values: 0+100x10 1050x28 4000+100x20}
      - {series: '$_delivery_retries{instance="refused"}', values: _x11 1+2x28 57x20}
      - {series: 'otelcol_exporter_send_failed_spans{instance="refused",exporter="otlp_grpc"}', values: _x11 9+9x28 261x20}
      # One tenant's exports time out every 5 minutes, and the other tenants' succeed.
      - {series: '$_spans_undelivered{instance="one-tenant"}', values: 0x10 7x28 0x20}
      - {series: '$_buffer_undelivered_bytes{instance="one-tenant"}', values: 0x10 700x28 0x20}
      - {series: '$_spans_delivered{instance="one-tenant"}', values: 0+100x60}
      - {series: '$_delivery_retries{instance="one-tenant"}', values: _x11 1 2 3x4 4x4 5x4 6x4 7x28}
      # Healthy: an export is in flight at every scrape, and one is retried.
      - {series: '$_spans_undelivered{instance="busy"}', values: 500x60}
      - {series: '$_buffer_undelivered_bytes{instance="busy"}', values: 50000x60}
      - {series: '$_spans_delivered{instance="busy"}', values: 0+100x60}
      - {series: '$_delivery_retries{instance="busy"}', values: 1x14 2x45}
      # Healthy: one scrape sees the only export in flight.
      - {series: '$_spans_undelivered{instance="idle"}', values: 0x14 1 0x44}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{instance="one-span",alertname="TailSamplingDeliveryStalled"}', value: 1}
          - {labels: '{instance="hanging",alertname="TailSamplingDeliveryStalled"}', value: 1}
          - {labels: '{instance="refused",alertname="TailSamplingDeliveryStalled"}', value: 1}
      - expr: count by (instance, alertname) (last_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 1h
        exp_samples:
          - {labels: '{instance="one-span",alertname="TailSamplingDeliveryStalled"}', value: 1}
          - {labels: '{instance="hanging",alertname="TailSamplingDeliveryStalled"}', value: 1}
          - {labels: '{instance="refused",alertname="TailSamplingDeliveryStalled"}', value: 1}
          - {labels: '{instance="one-tenant",alertname="TailSamplingDeliveryRetrying"}', value: 1}
      - expr: ALERTS
        eval_time: 41m
        exp_samples: []
`

func TestAlerts_FireWithinEightMinutesOfAnOutage(t *testing.T) {
	t.Parallel()
	runPromtool(t, deliveryAlerts)
}

const incidentAlerts = `
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: '$_rule_throttled{instance="cut",rule="errors"}', values: 0x9 1x20}
      - {series: '$_rule_throttled{instance="one-burst",rule="errors"}', values: 0x9 1 1 0x18}
      - {series: '$_archive_records_skipped{instance="full",reason="write_error"}', values: 0+60x30}
      - {series: '$_archive_records_skipped{instance="one-burst",reason="slow_disk"}', values: 0x9 500x20}
    promql_expr_test:
      - expr: count by (instance, alertname) (last_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="cut",alertname="TailSamplingKeepRuleThrottled"}', value: 1}
          - {labels: '{instance="full",alertname="TailSamplingArchiveSkipping"}', value: 1}
`

func TestAlerts_FireForAThrottledKeepRuleAndAFailingArchive(t *testing.T) {
	t.Parallel()
	runPromtool(t, incidentAlerts)
}

const budgetAlerts = `
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      # In each fleet, both members report the fleet's values. Member b of "over" is replaced by c at minute 20.
      - {series: '$_budget_period_limit{job="over",instance="a",period="month",unit="bytes"}', values: 100x60}
      - {series: '$_budget_period_limit{job="over",instance="b",period="month",unit="bytes"}', values: 100x20 stale}
      - {series: '$_budget_period_limit{job="over",instance="c",period="month",unit="bytes"}', values: _x20 100x40}
      - {series: '$_budget_period_first_rule_forecast{job="over",instance="a",period="month",unit="bytes",rule="e"}', values: 150x60}
      - {series: '$_budget_period_first_rule_forecast{job="over",instance="b",period="month",unit="bytes",rule="e"}', values: 150x20 stale}
      - {series: '$_budget_period_first_rule_forecast{job="over",instance="c",period="month",unit="bytes",rule="e"}', values: _x20 150x40}
      - {series: '$_budget_period_limit{job="under",instance="a",period="day",unit="spans"}', values: 100x60}
      - {series: '$_budget_period_limit{job="under",instance="b",period="day",unit="spans"}', values: 100x60}
      - {series: '$_budget_period_first_rule_forecast{job="under",instance="a",period="day",unit="spans",rule="e"}', values: 90x60}
      - {series: '$_budget_period_first_rule_forecast{job="under",instance="b",period="day",unit="spans",rule="e"}', values: 90x60}
      - {series: '$_budget_period_limit{job="burst",instance="a",period="day",unit="spans"}', values: 100x60}
      - {series: '$_budget_period_first_rule_forecast{job="burst",instance="a",period="day",unit="spans",rule="e"}', values: 900x20 9x40}
    alert_rule_test:
      - alertname: TailSamplingFirstRuleOverBudget
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: over, rule: e, period: month, severity: warning}
            exp_annotations:
              summary: Rule e of over alone is forecast to need 150% of this month's budget
              description: >-
                The budget drops some of its traces, and nearly all traces of later rules. Narrow its conditions, or raise budget.volume.
  - interval: 1m
    input_series:
      # Each rule keeps 10%. Only the first is intended to fill a volume.
      - {series: '$_budget_period_limit{instance="volume",period="day",unit="bytes"}', values: 100x30}
      - {series: '$_sampler_goal{instance="volume",rule="all",unit="percent"}', values: 100x30}
      - {series: '$_sampler_offered{instance="volume",rule="all",unit="percent"}', values: 100x30}
      - {series: '$_sampler_achieved{instance="volume",rule="all",unit="percent"}', values: 10x30}
      - {series: '$_sampler_goal{instance="volume",rule="half",unit="percent"}', values: 50x30}
      - {series: '$_sampler_offered{instance="volume",rule="half",unit="percent"}', values: 100x30}
      - {series: '$_sampler_achieved{instance="volume",rule="half",unit="percent"}', values: 10x30}
      - {series: '$_sampler_goal{instance="no-volume",rule="all",unit="percent"}', values: 100x30}
      - {series: '$_sampler_offered{instance="no-volume",rule="all",unit="percent"}', values: 100x30}
      - {series: '$_sampler_achieved{instance="no-volume",rule="all",unit="percent"}', values: 10x30}
    promql_expr_test:
      - expr: count by (instance, rule) (ALERTS{alertname="TailSamplingGoalMissed",alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{instance="volume",rule="half"}', value: 1}
          - {labels: '{instance="no-volume",rule="all"}', value: 1}
`

func TestAlerts_AccountForABudgetVolume(t *testing.T) {
	t.Parallel()
	runPromtool(t, budgetAlerts)
}
