package statuspage

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/archive"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// Engine is the Source for a running engine.
type Engine struct {
	// BaseStatus holds the fields of Status that never change.
	BaseStatus     Status
	State          observe.Source
	GetSpanMetrics func() observe.SpanMetrics
	// ListExpiredRules returns the names of the configured rules that have expired.
	ListExpiredRules func() []string
	// Counter is nil on a member of a fleet that only answers the lookups of others.
	Counter *Counter
	// Archive and Restorer are nil without an archive, and Peers without a fleet.
	Archive  *archive.Archive
	Restorer Restorer
	Peers    *Peers
}

// Status combines the engine's current state with the counts of Counter.
func (e Engine) Status() Status {
	s := e.BaseStatus
	buffer := e.State.Buffer()
	s.Time = time.Now()
	s.Buffer = Buffer{
		Traces:               buffer.Traces,
		TraceLimit:           buffer.TraceLimit,
		Spans:                buffer.Spans,
		Bytes:                buffer.Bytes,
		ByteLimit:            buffer.ByteLimit,
		Shortened:            buffer.Current != buffer.Configured,
		DecisionDelaySeconds: buffer.Current.DecisionDelay.Seconds(),
		TraceTimeoutSeconds:  buffer.Current.TraceTimeout.Seconds(),
	}
	s.Late = Late{
		Advice:              e.State.Advice(),
		KeptReachSeconds:    buffer.KeptReach.Seconds(),
		DroppedReachSeconds: buffer.DroppedReach.Seconds(),
	}
	s.Groups.Remembered = buffer.Groups
	s.Budget = e.State.Budget()
	s.ExpiredRules = e.ListExpiredRules()
	if e.Archive != nil {
		s.Archive = new(e.Archive.Status())
	}
	s.Delivery.Spans = *e.describeDelivery(&s, pipeline.SignalTraces, "spans")
	s.Delivery.Logs = e.describeDelivery(&s, pipeline.SignalLogs, "log records")
	if fleet := e.State.Fleet(); fleet != nil {
		s.Fleet = &Fleet{Fleet: *fleet}
	}
	for _, r := range e.State.Rules() {
		s.Rules = append(s.Rules, Rule{Rule: r})
	}
	s.Rules = append(s.Rules,
		Rule{Rule: observe.Rule{Name: decision.UnmatchedRule}, Meaning: "traces that no rule matches"},
		Rule{Rule: observe.Rule{Name: decision.EvictionRule}, Meaning: "evicted traces, under eviction.policy: probabilistic"})
	e.Counter.populateStatus(&s)
	s.Rules = slices.DeleteFunc(s.Rules, func(r Rule) bool { return r.Meaning != "" && r.Volume.SpansIn.Total == 0 })
	for i := range s.Rules {
		s.Rules[i].Indicator = s.Rules[i].computeIndicator(s.Budget)
	}

	for _, problem := range e.State.Problems() {
		if problem.Subsystem != observe.SubsystemDelivery { // describeDelivery has added a more specific notice.
			s.addNotice(newSubsystemNotice(problem))
		}
	}
	e.addReceiverNotices(&s)
	s.addBudgetNotices()
	s.addSpanMetricsNotices(e.GetSpanMetrics())
	return s
}

func (e Engine) addReceiverNotices(s *Status) {
	for _, signal := range []pipeline.Signal{pipeline.SignalTraces, pipeline.SignalLogs, pipeline.SignalMetrics} {
		if recent, ok := e.Counter.lookupRecentEpisode(eventKey{requestsFull, signal}, s.Time); ok {
			s.addNotice(newInFlightLimitNotice(signal, recent))
		}
		if recent, ok := e.Counter.lookupRecentEpisode(eventKey{requestsSlow, signal}, s.Time); ok {
			s.addNotice(newSlowBodyNotice(signal, recent))
		}
	}
	if recent, ok := e.Counter.lookupRecentEpisode(eventKey{spansMalformed, pipeline.SignalTraces}, s.Time); ok {
		s.addNotice(newMalformedSpansNotice(recent))
	}
}

// describeDelivery returns the delivery state of a signal, or nil if it has no pipeline, and adds its notices to
// s.
func (e Engine) describeDelivery(s *Status, signal pipeline.Signal, recordNoun string) *SignalDelivery {
	backlog, ok := e.State.Delivery(signal)
	if !ok {
		return nil
	}
	delivery := &SignalDelivery{
		Indicator:    Indicator{"delivering", SeverityOK},
		Failing:      backlog.LastError != nil,
		Waiting:      backlog.Records,
		WaitingBytes: backlog.Bytes,
	}
	switch {
	case backlog.TimedOut:
		delivery.Indicator = Indicator{"timing out", SeverityError}
		s.addNotice(newTimeoutNotice(recordNoun, backlog.DeliveryStatus))
	case delivery.Failing:
		delivery.Indicator = Indicator{"retrying", SeverityError}
		s.addNotice(newRejectionNotice(recordNoun, backlog.DeliveryStatus))
	case !backlog.OldestExport.IsZero() && s.Time.Sub(backlog.OldestExport) >= slowExportThreshold:
		delivery.Indicator = Indicator{"no answer", SeverityError}
		s.addNotice(newSlowExportNotice(recordNoun, backlog.DeliveryStatus))
	case backlog.AwaitsCredentials:
		delivery.Indicator = Indicator{"awaits credentials", SeverityWarning}
	}
	if recent, ok := e.Counter.lookupRecentEpisode(lossEventKey(signal), s.Time); ok {
		delivery.Indicator = Indicator{"losing", SeverityError}
		s.addNotice(newLossNotice(recordNoun, recent))
	}
	return delivery
}
