package adaptivetailsamplingprocessor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/confmap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// Rules describes the current rules.
func (e *Engine) Rules() (described []observe.Rule) {
	set := e.rules.current()
	for _, r := range set.rules {
		described = append(described, e.describeRule(r, set.budget))
	}
	return described
}

func (e *Engine) describeRule(r *rule, b *budget) observe.Rule {
	report := r.sampler.Report(e.clock())
	described := observe.Rule{
		Name:          r.Name,
		Match:         string(r.Match),
		Conditions:    r.Conditions,
		Unless:        r.Unless,
		Sampler:       string(r.Sampler.Type),
		Settings:      r.samplerSettings,
		Selectors:     r.Sampler.FingerprintAttributes,
		ExpiresAt:     r.ExpiresAt,
		Throttled:     r.describeThrottling(e.clock()),
		Adaptive:      r.Sampler.Type.isAdaptive(),
		OverflowShare: report.OverflowFraction,
		Goal:          describeGoal(&r.Sampler, &report),
		SelectorFaults: slices.Concat(
			listSelectorProblems(observe.InFingerprint, r.Sampler.FingerprintAttributes, &r.sampler.selectors),
			listSelectorProblems(observe.InShareBy, r.Sampler.ShareBy, &r.sampler.shareBy),
		),
	}
	shareUnit := cmp.Or(r.Sampler.ThroughputUnit, UnitSpans)
	if report.Budget != nil {
		described.Budget = &observe.BudgetUse{Unthrottled: float64(report.Budget.Unthrottled), Kept: float64(report.Budget.Kept)}
		shareUnit = b.unit
	}
	if len(r.Sampler.ShareBy) > 0 {
		described.Shares = e.describeShares(r.Sampler.ShareBy, shareUnit, report.Shares)
	}
	for _, key := range report.Keys {
		described.Fingerprints = append(described.Fingerprints, observe.Fingerprint{
			Text:           e.FormatFingerprint(key.Fingerprint),
			SpansPerSecond: float64(key.Spans),
			Probability:    float64(key.Probability),
		})
	}
	return described
}

// describeGoal returns nil for a sampler without a goal, a ceiling or a floor.
func describeGoal(cfg *SamplerConfig, report *ratecontrol.Report) *observe.Goal {
	goal := &observe.Goal{
		Unit:     string(cmp.Or(cfg.ThroughputUnit, UnitSpans)),
		Value:    report.Goal,
		Achieved: report.Achieved,
		Offered:  report.Offered,
	}
	switch {
	case cfg.Type == AdaptivePercentage:
		goal.Kind = "goal"
		goal.Unit = "percent"
		goal.Value = *cfg.GoalPercentage
	case cfg.Type == AdaptiveThroughput:
		goal.Kind = "goal"
	case cfg.MaxThroughput != nil:
		goal.Kind = "ceiling"
	case cfg.MinThroughput != nil:
		goal.Kind = "floor"
	default:
		return nil
	}
	return goal
}

func listSelectorProblems(
	setting observe.SelectorSetting, selectors []string, monitor *selector.CardinalityMonitor,
) (problems []observe.SelectorProblem) {
	for i, text := range selectors {
		if problem := monitor.GetProblem(i); problem != selector.NoProblem {
			problems = append(problems, observe.SelectorProblem{Setting: setting, Selector: text, Fault: problem})
		}
	}
	return problems
}

func (e *Engine) describeShares(selectors []string, unit ThroughputUnit, shares []ratecontrol.ShareUsage) *observe.Shares {
	described := &observe.Shares{Selectors: selectors, Unit: string(unit), Values: int64(len(shares))}
	other := observe.Share{Value: observe.OtherValues}
	for _, share := range shares {
		if share.Overflow || len(described.Largest) == observe.LargestShares {
			other.Offered += float64(share.Offered)
			other.Kept += float64(share.Kept)
			continue
		}
		described.Largest = append(described.Largest, observe.Share{
			Value:   e.FormatFingerprint(share.Value),
			Weight:  share.Weight,
			Offered: float64(share.Offered),
			Kept:    float64(share.Kept),
		})
	}
	if other.Offered > 0 {
		described.Largest = append(described.Largest, other)
	}
	return described
}

// formatSamplerSettings returns the settings that are set, except the type, the selectors and the weights.
func formatSamplerSettings(cfg SamplerConfig) map[string]string {
	cfg.Type = ""
	conf := confmap.New()
	_ = conf.Marshal(cfg) // It has only numbers and strings.
	settings := map[string]string{}
	for name, value := range conf.ToStringMap() {
		switch value := value.(type) {
		case nil, []any, map[string]any:
		case float64:
			settings[name] = strconv.FormatFloat(value, 'f', -1, 64)
		default:
			if text := fmt.Sprint(value); text != "" {
				settings[name] = text
			}
		}
	}
	return settings
}
