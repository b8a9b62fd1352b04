package adaptivetailsamplingprocessor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/rulesfile"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/selector"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// ruleCompiler turns configuration text into rules.
type ruleCompiler struct {
	parser *condition.Parser
	// basePlan has what intake evaluates under any rules.
	basePlan intake.EvaluationPlan
	groupBy  []selector.Selector
	// cfg says which headers are credentials, and which are stored.
	cfg *Config
	// file is nil if the rules are in the configuration.
	file *rulesfile.File
}

func newRuleCompiler(cfg *Config, settings component.TelemetrySettings) (*ruleCompiler, error) {
	parser, err := condition.NewParser(settings)
	if err != nil {
		return nil, err
	}
	c := &ruleCompiler{parser: parser, cfg: cfg}
	text := cmp.Or(cfg.RootSpanCondition, defaultRootSpanCondition)
	if c.basePlan.RootCondition, err = parser.Parse(text); err != nil {
		return nil, fmt.Errorf("root_span_condition %w", err)
	}
	if c.basePlan.RootCondition.IsTraceLevel() {
		return nil, fmt.Errorf("root_span_condition `%s` is evaluated on each span; use span paths, not trace paths", text)
	}
	for i, text := range cfg.Logs.AlwaysKeep {
		parsed, err := parser.ParseLog(text)
		if err != nil {
			return nil, fmt.Errorf("logs.always_keep[%d] %w", i, err)
		}
		c.basePlan.AlwaysKeep = append(c.basePlan.AlwaysKeep, parsed)
	}
	c.basePlan.CollectsLinks = cfg.FollowLinks
	c.groupBy, err = c.parseSelectors("group_by", cfg.GroupBy)
	for i := range c.groupBy {
		c.groupBy[i].SkipsEmpty = true // Otherwise all traces with an empty value would be one group.
	}
	return c, err
}

// compileConfig compiles the rules of a configuration, or of the file that it names.
func compileConfig(cfg *Config, settings component.TelemetrySettings) (c *ruleCompiler, set *ruleSet, err error) {
	if c, err = newRuleCompiler(cfg, settings); err != nil {
		return nil, nil, err
	}
	if cfg.RulesFile == "" {
		set, err = c.compileRules(cfg.Rules, cfg.Budget.Get())
	} else {
		c.file = rulesfile.Open(cfg.RulesFile)
		set, err = c.compileFile()
	}
	if err == nil {
		set.printValidationWarnings(settings.Logger)
	}
	return c, set, err
}

func (c *ruleCompiler) parseSelectors(setting string, texts []string) (selectors []selector.Selector, _ error) {
	for i, text := range texts {
		s, err := parseSelector(text, c.basePlan.RootCondition.Text)
		if err == nil && s.Field == selector.Header {
			err = c.validateHeaderSelector(text, s.Key)
		}
		if err != nil {
			return nil, fmt.Errorf("%s[%d] %w", setting, i, err)
		}
		selectors = append(selectors, s)
	}
	return selectors, nil
}

// validateHeaderSelector returns an error that is worded to follow the setting's name.
func (c *ruleCompiler) validateHeaderSelector(text, header string) error {
	isHeader := func(key string) bool { return strings.EqualFold(key, header) }
	switch {
	case tenant.IsCredential(header) || slices.ContainsFunc(c.cfg.CredentialKeys, isHeader):
		return fmt.Errorf("is `%s`, a header that may hold a credential, and selectors' values are shown and stored; "+
			"use one that names the client", text)
	case c.cfg.Storage != nil && c.cfg.MetadataKeys != nil && !slices.ContainsFunc(c.cfg.MetadataKeys, isHeader):
		return fmt.Errorf("is `%s`, which storage would lose at a restart; add %q to metadata_keys", text, header)
	default:
		return nil
	}
}

func (c *ruleCompiler) compileFile() (*ruleSet, error) {
	set, err := c.compileDecoded(c.file.Decode())
	if err != nil {
		return nil, rulesFileError{fmt.Errorf("rules_file %s: %w", c.file.Path, err)}
	}
	return set, nil
}

// compileDecoded compiles the contents of a rules file, unless decodeErr is set.
func (c *ruleCompiler) compileDecoded(conf *confmap.Conf, decodeErr error) (*ruleSet, error) {
	if decodeErr != nil {
		return nil, decodeErr
	}
	var file struct {
		Rules  []RuleConfig  `mapstructure:"rules"`
		Budget *BudgetConfig `mapstructure:"budget"`
	}
	if err := cmp.Or(rejectTailSamplingKeys(conf), rejectScalarBudget(conf), conf.Unmarshal(&file)); err != nil {
		return nil, err
	}
	if err := c.cfg.validateBudget(file.Budget); err != nil {
		return nil, err
	}
	return c.compileRules(file.Rules, cmp.Or(file.Budget, c.cfg.Budget.Get()))
}

// compileRules checks and compiles rules. It leaves their samplers unset. budgetConfig may be nil.
func (c *ruleCompiler) compileRules(configs []RuleConfig, budgetConfig *BudgetConfig) (*ruleSet, error) {
	if len(configs) == 0 {
		return nil, errors.New("rules is empty; add at least one rule, such as {name: default, sampler: {type: always_sample}}")
	}
	set := &ruleSet{budgetConfig: budgetConfig}
	errs := []error{validatePermanentRule(configs)}
	for i := range configs {
		r, err := c.compileRule(&configs[i], budgetConfig != nil)
		first := slices.IndexFunc(configs, func(other RuleConfig) bool { return other.Name == r.Name })
		if err == nil && first < i {
			err = fmt.Errorf("name is also that of rules[%d]; give each rule its own", first)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("rules[%d] %q: %w", i, r.Name, err))
		}
		r.index = i
		set.rules = append(set.rules, r)
	}
	return set, errors.Join(errs...)
}

func (c *ruleCompiler) compileRule(cfg *RuleConfig, hasBudget bool) (*rule, error) {
	r := &rule{RuleConfig: *cfg, hasBudget: hasBudget, hasGroups: len(c.groupBy) > 0 || c.basePlan.CollectsLinks}
	switch {
	case strings.TrimSpace(cfg.Name) == "":
		return r, errors.New("name is empty; give the rule a name to show in metrics and on spans")
	case strings.HasPrefix(cfg.Name, decision.ReservedPrefix):
		return r, errors.New(`name starts with "_", which is reserved for the processor's own labels; choose another`)
	case cfg.Match != "" && len(cfg.Conditions) == 0:
		return r, errors.New("match is set on a rule with no conditions; remove it, or add conditions")
	}
	if err := validateChoice("match", cfg.Match, MatchAnySpan, MatchSameSpan, MatchEntrySpan); err != nil {
		return r, err
	}
	var err error
	if r.predicates, err = c.compilePredicates("conditions", cfg.Conditions, cfg.Match); err != nil {
		return r, err
	}
	if r.unless, err = c.compilePredicates("unless", cfg.Unless, MatchAnySpan); err != nil {
		return r, err
	}
	if r.selectors, err = c.parseSelectors("sampler.fingerprint_attributes", cfg.Sampler.FingerprintAttributes); err != nil {
		return r, err
	}
	shareBy, err := c.parseSelectors("sampler.share_by", cfg.Sampler.ShareBy)
	if err := cmp.Or(err, cfg.Sampler.validate()); err != nil {
		return r, err
	}
	if len(shareBy) > 0 && cmp.Or(cfg.Sampler.GoalThroughput, cfg.Sampler.MaxThroughput) == nil && !hasBudget {
		return r, errors.New("sampler.share_by has nothing to divide; remove it, or set max_throughput or a budget")
	}
	r.shareBy = newShareSelectors(shareBy)
	r.samplerSettings = formatSamplerSettings(cfg.Sampler)
	return r, nil
}

func (c *ruleCompiler) compilePredicates(setting string, texts []string, mode MatchMode) (predicates []predicate, _ error) {
	var sameSpan []*condition.Condition
	for i, text := range texts {
		switch compiled, err := c.parser.Parse(text); {
		case err != nil:
			return nil, fmt.Errorf("%s[%d] %w", setting, i, err)
		case (mode == MatchSameSpan || mode == MatchEntrySpan) && !compiled.IsTraceLevel():
			sameSpan = append(sameSpan, compiled)
		default:
			predicates = append(predicates, newPredicate(compiled))
		}
	}
	switch {
	case sameSpan == nil:
		return predicates, nil
	case mode == MatchEntrySpan:
		return slices.Insert(predicates, 0, newEntryPredicate(c.basePlan.RootCondition, sameSpan)), nil
	default:
		return slices.Insert(predicates, 0, newPredicate(sameSpan...)), nil
	}
}

// buildPlan returns what intake must evaluate on each record for some versions of the rules.
func (c *ruleCompiler) buildPlan(sets []*ruleSet) *intake.EvaluationPlan {
	plan := intake.EvaluationPlan{
		RootCondition: c.basePlan.RootCondition,
		AlwaysKeep:    c.basePlan.AlwaysKeep,
		CollectsLinks: c.basePlan.CollectsLinks,
	}
	if spanMetrics := c.cfg.SpanMetrics.Get(); spanMetrics != nil {
		plan.CounterPaths = spanMetrics.ListPaths()
	}
	for _, s := range c.groupBy {
		plan.AddSelector(s)
	}
	for _, set := range sets {
		for _, r := range set.rules {
			for _, t := range slices.Concat(r.predicates, r.unless) {
				switch {
				case t.entryOnly:
					plan.AddEntryPredicate(r.Name, t.featureKey, t.onSpan)
				case t.onTrace == nil:
					plan.AddPredicate(r.Name, t.featureKey, t.onSpan)
				case t.onTrace.UsesPercentile:
					plan.UsesPercentile = true
				}
			}
			for _, s := range slices.Concat(r.selectors, r.shareBy.selectors) {
				plan.AddSelector(s)
			}
		}
	}
	return &plan
}

func newPredicate(conditions ...*condition.Condition) predicate {
	if conditions[0].IsTraceLevel() {
		return predicate{onTrace: conditions[0]}
	}
	return predicate{featureKey: newConditionKey(conditions, "condition"), onSpan: conditions}
}

func newEntryPredicate(root *condition.Condition, conditions []*condition.Condition) predicate {
	return predicate{featureKey: newConditionKey(conditions, "entry condition", root.Text), onSpan: conditions, entryOnly: true}
}

// newConditionKey hashes texts that are stored and shared in a fleet, and so must not change.
func newConditionKey(conditions []*condition.Condition, text ...string) summary.FeatureKey {
	for _, c := range conditions {
		text = append(text, c.Text)
	}
	return summary.NewFeatureKey(text...)
}
