package monitoring

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/traffic"
)

const (
	waitTimeout  = time.Minute
	pollInterval = 250 * time.Millisecond
)

// Each of these rules differs from its sampler_goal or its sampler_offered for a valid reason, so none may fire
// TailSamplingGoalMissed.
const healthyRules = `
rules:
  - name: failing-condition
    conditions: ['ParseJSON(span.name) != nil']
    sampler: {type: always_sample}
  - name: idle
    conditions: ['span.name == "never"']
    sampler: {type: adaptive_percentage, goal_percentage: 10}
  - name: under-max-throughput
    conditions: ['trace.span_count == 1']
    sampler: {type: probabilistic, sampling_percentage: 10, max_throughput: 10000}
  - name: over-min-throughput
    conditions: ['trace.span_count == 2']
    sampler: {type: probabilistic, sampling_percentage: 90, min_throughput: 0.1}
  - name: little-traffic
    conditions: ['trace.span_count < 6']
    sampler:
      type: adaptive_throughput
      goal_throughput: 10000
      share_by: [root.name]
      fingerprint_attributes: ['resource.attributes["service.name"]']
  - name: on-goal
    sampler: {type: adaptive_percentage, goal_percentage: 30, fingerprint_attributes: ['resource.attributes["service.name"]']}
`

const limitedRule = "rules: [{name: limited, sampler: {type: adaptive_percentage, goal_percentage: 50, max_throughput: 100}}]"

const prometheusConfig = `
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
  - job_name: collectors
    static_configs:
      - {targets: [%q], labels: {instance: healthy}}
      - {targets: [%q], labels: {instance: failing}}
      - {targets: [%q], labels: {instance: blocked}}
      - {targets: [%q], labels: {instance: queued}}
      - {targets: [%q], labels: {instance: production}}
`

func TestMonitoring_WorksWithScrapedCollectors(t *testing.T) {
	t.Parallel()
	healthy := startSampler(t, healthyRules, "late_spans: follow, budget: {throughput: 100000, volume: 1e12, period: month}")
	failing := startSampler(t, limitedRule, "num_traces: 5, retry_on_failure: {enabled: false}")
	blocked := startSampler(t, "rules: [{name: all, sampler: {type: always_sample}}]", "max_buffer_mib: 1")
	// In this Collector, late spans change every decision, and the exporter's queue hides the backend's errors.
	queued := startSampler(t, `rules: [{name: all, sampler: {type: always_sample}, conditions: ['span.name == "late"']}]`, "",
		"exporters: {otlp_grpc: {sending_queue: {enabled: true}}}")
	production := startProductionWithoutBackend(t)

	alerts := readExample(t, "monitoring/alerts.yaml")
	prometheus := collectortest.RunPrometheus(t, fmt.Sprintf(prometheusConfig, writeShortenedAlerts(t),
		healthy.MetricsEndpoint, failing.MetricsEndpoint, blocked.MetricsEndpoint, queued.MetricsEndpoint, production.MetricsEndpoint))

	failing.store.Kill()
	requestCount := 0
	failing.sink.FailIf(func(collectortest.Request) error {
		requestCount++
		if requestCount%3 == 0 {
			return status.Error(codes.Unavailable, "every third request fails")
		}
		return nil
	})
	require.NoError(t, os.WriteFile(filepath.Join(failing.Options.Dir, "rules.yaml"), []byte("rules: ["), 0o600))
	blocked.sink.Fail(codes.Unavailable)
	queued.sink.Fail(codes.InvalidArgument)
	trafficCtx, stopTraffic := context.WithCancel(t.Context())
	defer stopTraffic()
	queued.sendLateSpans(trafficCtx, t)
	healthy.sendTraffic(trafficCtx, t, traffic.Shape{})
	failing.sendTraffic(trafficCtx, t, traffic.Shape{})
	blocked.sendTraffic(trafficCtx, t, traffic.Shape{SpanBytes: 1000})

	t.Run("each alert fires only for the expected instances", func(t *testing.T) {
		expected := []string{
			"blocked TailSamplingDeliveryStalled",
			"blocked TailSamplingRefusingSpans",
			"failing TailSamplingEvictingTraces",
			"failing TailSamplingFleetStoreDown",
			"failing TailSamplingGoalMissed",
			"failing TailSamplingLosingSpans",
			"failing TailSamplingRulesFileRejected",
			"production TailSamplingDeliveryStalled",
			"queued TailSamplingLosingSpans",
			"queued TailSamplingTracesPartial",
		}
		testedAlerts := strings.Join(expected, " ") + receiverAlerts + deliveryAlerts + incidentAlerts + budgetAlerts
		for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(alerts, -1) {
			require.Contains(t, testedAlerts, alert[1], "every alert is tested")
		}
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			var actual []string
			for _, alert := range runQuery(t, prometheus, "ALERTS") {
				assert.EqualValues(t, "firing", alert.Metric["alertstate"], alert)
				actual = append(actual, string(alert.Metric["instance"]+" "+alert.Metric["alertname"]))
			}
			assert.ElementsMatch(t, expected, actual)
			offered := runQuery(t, prometheus, collectortest.ProcessorPrefix+`sampler_offered{instance="healthy"} > 0`)
			assert.Len(t, offered, 4, "the healthy rules have traffic")
		}, waitTimeout, pollInterval)
		annotations, err := prometheus.ListAnnotations()
		require.NoError(t, err)
		assert.Regexp(t, `Raise decision_delay to \d+s\.`, strings.Join(annotations, " "))
		for _, text := range annotations {
			assert.NotRegexp(t, `<error|\(\)|  |^ `, text, "a label or a value is missing")
		}
	})

	t.Run("Spans lost counts an exporter's failures only if it has a queue", func(t *testing.T) {
		for instance, expectLoss := range map[string]bool{"queued": true, "production": false, "blocked": false} {
			assert.NotEmpty(t, runQuery(t, prometheus, fmt.Sprintf(`otelcol_exporter_send_failed_spans{instance=%q} > 0`, instance)), instance)
			lost := runQuery(t, prometheus, loadDashboard(t, instance, "1m").findQuery(t, "Spans lost", "Spans lost"))
			require.Len(t, lost, 1, instance)
			assert.Equal(t, expectLoss, lost[0].Value > 0, instance)
		}
	})

	t.Run("each dashboard query returns data", func(t *testing.T) {
		targets := loadDashboard(t, ".*", "1m").listTargets(t)
		require.NotEmpty(t, targets)
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			for _, target := range targets {
				series := runQuery(t, prometheus, target.Expr)
				assert.NotEmpty(t, series, target.Expr)
				for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
					for _, s := range series {
						assert.Contains(t, s.Metric, model.LabelName(label[1]), "the legend of %s", target.Expr)
					}
				}
			}
		}, waitTimeout, pollInterval)
	})

	// A PromQL "or" can hide a misspelled metric name from the subtests above.
	t.Run("each metric name exists", func(t *testing.T) {
		names := regexp.MustCompile(`otelcol_\w+`).FindAllString(alerts+readExample(t, "monitoring/dashboard.json"), -1)
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if strings.HasPrefix(name, "otelcol_receiver_otlp_sampling_") { // These Collectors run the processor.
				assert.Contains(t, readExample(t, "../otlpsamplingreceiver/documentation.md"), "### "+name+"\n")
			} else {
				assert.NotEmpty(t, runQuery(t, prometheus, name), name)
			}
		}
	})

	t.Run("dashboard values stay in range after traffic stops", func(t *testing.T) {
		stopTraffic()
		dashboard := loadDashboard(t, "healthy", "2s")
		keptRate := dashboard.findQuery(t, "Spans a second", "kept")
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.NotEmpty(t, runQuery(t, prometheus, keptRate+" == 0"))
		}, waitTimeout, pollInterval)
		for _, panel := range dashboard.Panels {
			minValue, maxValue := panel.computeValidRange()
			for _, target := range panel.Targets {
				outOfRange := fmt.Sprintf("(%[1]s) unless ((%[1]s) >= %[2]g <= %[3]g)", target.Expr, minValue, maxValue)
				history := fmt.Sprintf("last_over_time((%s)[2m:500ms])", outOfRange)
				assert.Empty(t, runQuery(t, prometheus, history), "%s: %s", panel.Title, target.LegendFormat)
			}
		}
	})
}
