package replay

import (
	"io"
	"strings"
)

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var paragraphs []string
	addParagraph := func(lines ...string) {
		if len(lines) > 0 {
			paragraphs = append(paragraphs, strings.TrimRight(strings.Join(lines, "\n"), "\n"))
		}
	}
	for _, o := range r.Configs {
		summaries := []string{o.SavingsSummary()}
		if o.Month != nil {
			summaries = append(summaries, o.Month.Summary())
		}
		addParagraph(summaries...)
	}
	addParagraph(append([]string{r.Input.Summary(), r.Input.MonthBasis()}, r.Input.Notes()...)...)
	for _, o := range r.Configs {
		if r.Comparison != nil {
			addParagraph("== " + o.Title() + " ==")
		}
		addParagraph(o.RuleTable().String())
		addParagraph(o.RuleNotes()...)
		if changed := o.DecisionChangeTable(); changed != nil {
			addParagraph(changed.String())
		}
		addParagraph(o.GoalTable().String())
		addParagraph(o.GoalNotes()...)
		if shares := o.ShareTable(); shares != nil {
			addParagraph(shares.String())
		}
		if month := o.Month; month != nil {
			addParagraph(month.RuleTable().String())
			addParagraph(month.Notes()...)
			if shares := month.ShareTable(); shares != nil {
				addParagraph(shares.String())
			}
		}
		addParagraph(o.Problems()...)
		if f := o.Fingerprints; len(f.Busiest) > 0 {
			addParagraph(f.Summary(), buildFingerprintTable("busiest", f.Busiest).String())
			if len(f.Rarest) > 0 {
				addParagraph(buildFingerprintTable("rarest", f.Rarest).String())
			}
		}
		addParagraph(o.Latency.Table().String())
		addParagraph(o.DecisionSummary())
		addParagraph(o.SettingTable().String())
		addParagraph(o.Archive.Summary())
	}
	if r.Comparison != nil {
		addParagraph("== Comparison ==")
		addParagraph(r.ComparisonTable().String())
		addParagraph(r.RulePairTable().String())
		addParagraph(r.Differences()...)
	}
	_, err := io.WriteString(w, removeIsolates(strings.Join(paragraphs, "\n\n"))+"\n")
	return err
}
