package monitoring

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	legendLabel = regexp.MustCompile(`{{(\w+)}}`)
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

type dashboard struct {
	Panels     []panel
	Templating struct {
		List []struct{ Type, Query string }
	}
}

type panel struct {
	Title       string
	Targets     []target
	FieldConfig struct {
		Defaults struct {
			Unit string
			Min  float64
		}
		Overrides []struct {
			Matcher    struct{ Options string }
			Properties []struct{ ID, Value string }
		}
	}
}

type target struct{ Expr, LegendFormat string }

// loadDashboard parses dashboard.json, with its variables substituted as Grafana would.
func loadDashboard(t *testing.T, instance, rateInterval string) (d dashboard) {
	variables := strings.NewReplacer("$job", ".*", "$instance", instance, "$__rate_interval", rateInterval, "$__range", "1h")
	require.NoError(t, json.Unmarshal([]byte(variables.Replace(readExample(t, "monitoring/dashboard.json"))), &d))
	return d
}

// listTargets returns the queries of all panels and variables.
func (d dashboard) listTargets(t *testing.T) (targets []target) {
	for _, panel := range d.Panels {
		targets = append(targets, panel.Targets...)
	}
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			parts := labelValues.FindStringSubmatch(variable.Query)
			require.NotNil(t, parts, variable.Query)
			targets = append(targets, target{parts[1], "{{" + parts[2] + "}}"})
		}
	}
	return targets
}

func (d dashboard) findQuery(t *testing.T, title, legend string) string {
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			if panel.Title == title && target.LegendFormat == legend {
				return target.Expr
			}
		}
	}
	require.FailNow(t, "no such query", "panel %q, legend %q", title, legend)
	return ""
}

// computeValidRange returns the bounds of the values that the panel can correctly show.
func (p panel) computeValidRange() (minValue, maxValue float64) {
	defaults := p.FieldConfig.Defaults
	if defaults.Unit == "percentunit" {
		return defaults.Min, 1
	}
	return defaults.Min, math.MaxFloat64
}

// resolveUnit returns the Grafana unit of the series with the given legend. Grafana draws one axis for each unit.
func (p panel) resolveUnit(legend string) string {
	unit := p.FieldConfig.Defaults.Unit
	for _, override := range p.FieldConfig.Overrides {
		if !regexp.MustCompile(strings.Trim(override.Matcher.Options, "/")).MatchString(legend) {
			continue
		}
		for _, property := range override.Properties {
			if property.ID == "unit" {
				unit = property.Value
			}
		}
	}
	return unit
}

func TestDashboard_GivesEachUnitItsOwnAxis(t *testing.T) {
	rateUnits := map[string]string{"spans": "count:spans/s", "traces": "count:traces/s", "bytes": "binBps"}
	volumeUnits := map[string]string{"spans": "count:spans", "traces": "count:traces", "bytes": "decbytes"}
	for _, panel := range loadDashboard(t, ".*", "1m").Panels {
		assert.NotEqual(t, "short", panel.FieldConfig.Defaults.Unit, "%s shows a number without a unit", panel.Title)
		for _, target := range panel.Targets {
			if !strings.Contains(target.LegendFormat, "{{unit}}") {
				continue
			}
			expectedUnits := rateUnits
			if strings.Contains(target.Expr, "budget_period_") {
				expectedUnits = volumeUnits
			}
			for label, expected := range expectedUnits {
				legend := strings.ReplaceAll(target.LegendFormat, "{{unit}}", label)
				assert.Equal(t, expected, panel.resolveUnit(legend), "%s: %s", panel.Title, legend)
			}
		}
	}
}

func TestDashboard_ComputesExpectedValues(t *testing.T) {
	t.Parallel()
	// Traffic stops at minute 10, and the buffered spans are decided in the next minute.
	const (
		received = `{series: '$_spans_received', values: 0+100x10 1000x50}`
		kept     = `{series: '$_spans_kept{rule="a"}', values: 0 0+25x10 250x50}`
		dropped  = `{series: '$_spans_dropped{rule="a"}', values: 0 0+75x10 750x50}`
		late     = `{series: '$_spans_late{decision="kept"}', values: 0 0+50x10 500x50}`
	)
	keptAll := []string{
		`{series: '$_decision_sample_rate_bucket{rule="a",le="1"}', values: 0+60x10 600x50}`,
		`{series: '$_decision_sample_rate_bucket{rule="a",le="+Inf"}', values: 0+60x10 600x50}`,
		`{series: '$_decision_sample_rate_sum{rule="a"}', values: 0+60x10 600x50}`,
		`{series: '$_decision_sample_rate_count{rule="a"}', values: 0+60x10 600x50}`,
	}
	tests := []struct {
		name, title, legend string
		series              []string
		minute              int
		expected            string
	}{
		{"while the buffer drains", "Share kept", "Share kept", []string{received, kept, dropped}, 12, `{value: 0.25}`},
		{"without traffic", "Share kept", "Share kept", []string{received, kept, dropped}, 20, ``},
		{"with nothing dropped", "Share kept", "Share kept", []string{received, kept}, 5, `{value: 1}`},
		{"with nothing kept", "Share kept", "Share kept", []string{received, dropped}, 5, `{value: 0}`},
		{
			"while the buffer drains", "Late spans", "{{decision}}",
			[]string{received, kept, dropped, late},
			12, `{labels: '{decision="kept"}', value: 0.5}`,
		},
		{"mean of a rule that keeps all", "Sample rate", "{{rule}} mean", keptAll, 5, `{labels: '{rule="a"}', value: 1}`},
		{"p99 of a rule that keeps all", "Sample rate", "{{rule}} p99", keptAll, 5, `{labels: '{rule="a"}', value: 1}`},
		{"without traffic", "Sample rate", "{{rule}} p99", keptAll, 20, ``},
		{"of a fleet of two and a single Collector", "Budget", "limit ({{unit}})", []string{
			`{series: '$_budget_limit{instance="a",unit="spans"}', values: 1000}`,
			`{series: '$_budget_limit{instance="b",unit="spans"}', values: 1000}`,
			`{series: '$_budget_limit{instance="c",unit="spans"}', values: 300}`,
			`{series: '$_fleet_members{instance="a"}', values: 2}`,
			`{series: '$_fleet_members{instance="b"}', values: 2}`,
		}, 0, `{labels: '{unit="spans"}', value: 1300}`},
		{"of a fleet of two and two single Collectors", "Period budget", "spent this {{period}} ({{unit}})", []string{
			`{series: '$_budget_period_spent{instance="a",period="day",unit="spans"}', values: 1000}`,
			`{series: '$_budget_period_spent{instance="b",period="day",unit="spans"}', values: 990}`,
			`{series: '$_budget_period_spent{instance="c",period="day",unit="spans"}', values: 300}`,
			`{series: '$_budget_period_spent{instance="d",period="day",unit="spans"}', values: 20}`,
			`{series: '$_fleet_members{instance="a"}', values: 2}`,
			`{series: '$_fleet_members{instance="b"}', values: 2}`,
		}, 0, `{labels: '{period="day",unit="spans"}', value: 1320}`},
		{"of two fleets", "Period budget, by share", "{{rule}}: {{value}} spent this {{period}} ({{unit}})", []string{
			`{series: '$_budget_period_share_spent{job="eu",instance="a",rule="r",value="v",period="day",unit="bytes"}', values: 50}`,
			`{series: '$_budget_period_share_spent{job="eu",instance="b",rule="r",value="v",period="day",unit="bytes"}', values: 50}`,
			`{series: '$_budget_period_share_spent{job="us",instance="c",rule="r",value="v",period="day",unit="bytes"}', values: 7}`,
			`{series: '$_fleet_members{job="eu",instance="a"}', values: 2}`,
			`{series: '$_fleet_members{job="eu",instance="b"}', values: 2}`,
			`{series: '$_fleet_members{job="us",instance="c"}', values: 1}`,
		}, 0, `{labels: '{rule="r",value="v",period="day",unit="bytes"}', value: 57}`},
		{"by the processor and by queued exporters", "Spans lost", "Spans lost", []string{
			`{series: '$_buffer_bytes{instance="a"}', values: 1x60}`,
			`{series: '$_spans_lost{instance="a",reason="shutdown"}', values: 0x30 1x29}`,
			`{series: 'otelcol_exporter_queue_capacity{instance="a",exporter="queued"}', values: 1000x60}`,
			`{series: 'otelcol_exporter_send_failed_spans{instance="a",exporter="queued"}', values: _x30 10 20x29}`,
			`{series: 'otelcol_exporter_send_failed_spans{instance="a",exporter="no-queue"}', values: _x30 5000+100x30}`,
			// This Collector has since stopped.
			`{series: '$_buffer_bytes{instance="b"}', values: 1x20}`,
			`{series: 'otelcol_exporter_queue_capacity{instance="b",exporter="queued"}', values: 1000x20}`,
			`{series: 'otelcol_exporter_send_failed_spans{instance="b",exporter="queued"}', values: _x10 300x10}`,
			// This Collector does not run the processor.
			`{series: 'otelcol_exporter_queue_capacity{instance="c",exporter="queued"}', values: 1000x60}`,
			`{series: 'otelcol_exporter_send_failed_spans{instance="c",exporter="queued"}', values: _x30 7000x30}`,
		}, 60, `{value: 321}`},
	}

	d := loadDashboard(t, ".*", "2m")
	const groupFormat = "  - {name: %q, interval: 1m, input_series: [%s], " +
		"promql_expr_test: [{expr: %q, eval_time: %dm, exp_samples: [%s]}]}\n"
	var groups []string
	for _, tt := range tests {
		expr := d.findQuery(t, tt.title, tt.legend)
		groups = append(groups, fmt.Sprintf(groupFormat, tt.title+" "+tt.name, strings.Join(tt.series, ", "), expr, tt.minute, tt.expected))
	}
	runPromtool(t, "tests:\n"+strings.Join(groups, ""))
}
