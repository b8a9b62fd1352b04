package statuspage

import (
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pipeline"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

// slowExportThreshold is the duration after which an export in flight causes a notice. An unresponsive backend
// causes no error until the exporter's timeout, which is 30 s over HTTP.
const slowExportThreshold = 3 * time.Second

// Notice describes a problem that needs attention.
type Notice struct {
	// Subject is unique among the current notices.
	Subject string `json:"subject"`
	// What, Cause, Effect and Remedy are sentences. Cause and Remedy are empty if unknown.
	What   string `json:"what"`
	Cause  string `json:"cause,omitempty"`
	Effect string `json:"effect"`
	Remedy string `json:"remedy,omitempty"`
	// Since is zero if the start of the problem is unknown.
	Since time.Time `json:"since,omitzero"`
	// Informational is true if the notice requires no action. It then affects neither Problems nor Health.
	Informational bool `json:"informational,omitempty"`
	// Error is the text of the latest error, as it is logged.
	Error string `json:"error,omitempty"`
}

func (s *Status) addNotice(notice Notice) {
	s.Notices = append(s.Notices, notice)
	if !notice.Informational {
		s.Problems = append(s.Problems, joinSentences(notice.What, notice.Cause, notice.Effect, notice.Remedy))
	}
}

func newRejectionNotice(recordNoun string, status observe.DeliveryStatus) Notice {
	return Notice{
		Subject: "delivery of " + recordNoun,
		Since:   status.FailingSince,
		What:    "The exporter is rejecting kept " + recordNoun + ".",
		Effect:  "The " + recordNoun + " stay in the buffer, and are retried.",
	}.withCause(status.LastError, networkCauses)
}

func newTimeoutNotice(recordNoun string, status observe.DeliveryStatus) Notice {
	return Notice{
		Subject: "delivery of " + recordNoun,
		Since:   status.FailingSince,
		What:    "Exports of kept " + recordNoun + " are timing out.",
		Effect:  "They are retried at intervals of up to 5 minutes, and the backend may store them more than once.",
		Remedy:  "If the backend is only slow, raise the exporter’s timeout.",
	}.withCause(status.LastError, networkCauses)
}

func newSlowExportNotice(recordNoun string, status observe.DeliveryStatus) Notice {
	return Notice{
		Subject: "delivery of " + recordNoun,
		Since:   status.OldestExport,
		What:    "The exporter has not completed a request with kept " + recordNoun + ".",
		Cause:   "The backend hangs or is very slow, or the exporter is retrying by itself.",
		Effect:  "The " + recordNoun + " stay in the buffer meanwhile.",
	}
}

func newLossNotice(recordNoun string, events episode) Notice {
	return Notice{
		Subject: "loss of " + recordNoun,
		Since:   events.first,
		What:    "Kept " + recordNoun + " are being lost.",
		Effect:  fmt.Sprintf("%s will not be sent again.", figure.Count(events.total)),
	}.withCause(events.cause, networkCauses)
}

func newInFlightLimitNotice(signal pipeline.Signal, events episode) Notice {
	notice := newUnreadRequestNotice(signal, observe.RefusedFull, events)
	notice.Cause = "Too many were in flight at once."
	notice.Remedy = "Add CPU or Collectors."
	if signal != pipeline.SignalTraces { // An unsampled signal stays in flight until its exporter returns.
		notice.Remedy = "If their backend is slow, give its exporter a sending_queue. Otherwise add CPU or Collectors."
	}
	return notice
}

func newSlowBodyNotice(signal pipeline.Signal, events episode) Notice {
	notice := newUnreadRequestNotice(signal, observe.RefusedSlow, events)
	notice.Cause = "Their bodies arrived too slowly while others waited."
	notice.Remedy = "Check the clients’ network, or have them send smaller batches."
	return notice
}

func newUnreadRequestNotice(signal pipeline.Signal, reason observe.RefusalReason, events episode) Notice {
	return Notice{
		Subject: fmt.Sprintf("requests of %s: %s", signal, reason),
		Since:   events.first,
		What: fmt.Sprintf("The receiver has refused %s of %s unread%s.",
			figure.Plural(events.total, "request"), signal, events.describeLatestClient()),
		Effect: "Their data is lost if clients stop retrying.",
	}
}

func newMalformedSpansNotice(events episode) Notice {
	return Notice{
		Subject: "malformed spans",
		Since:   events.first,
		What:    fmt.Sprintf("The receiver has skipped %s%s.", figure.Plural(events.total, "malformed span"), events.describeLatestClient()),
		Cause: "An ID has the wrong length, a field is truncated or has the wrong type, " +
			"a value is nested too deeply, or a span has too many elements.",
		Effect: "Such spans are lost, and their traces are decided without them.",
		Remedy: "Fix or upgrade the sender. In JSON, IDs must be hexadecimal.",
	}
}

func (e episode) describeLatestClient() string {
	if e.client == nil {
		return ""
	}
	return ", the latest from " + e.client.String()
}

func newSubsystemNotice(problem observe.Problem) Notice {
	notice := Notice{Subject: string(problem.Subsystem), Since: problem.Since}
	switch problem.Subsystem {
	case observe.SubsystemRulesFile:
		notice.What = "The rules file was rejected."
		notice.Effect = "The old rules, shown below, still apply until it is fixed."
		return notice.withCause(problem.Cause, rulesFileCauses)
	case observe.SubsystemFleet:
		notice.What = "The fleet’s store is unavailable."
		notice.Effect = "This member decides locally, so traces can be partial."
		return notice.withCause(problem.Cause, networkCauses)
	case observe.SubsystemArchive:
		notice.What = "The archive cannot be written."
		notice.Effect = "Sampling continues, but traces that are dropped meanwhile cannot be restored."
		return notice.withCause(problem.Cause, nil)
	case observe.SubsystemBudget:
		notice.What = "The budget’s spent volume cannot be saved."
		notice.Effect = "Sampling continues, but a restart would lose the unsaved volume, and the period could exceed the budget."
		return notice.withCause(problem.Cause, networkCauses)
	case observe.SubsystemStorage:
		notice.What = "Storage cannot be written."
		notice.Effect = "New batches are refused with a retryable error."
		return notice.withCause(problem.Cause, nil)
	default:
		notice.What = "The sampler is under pressure."
		notice.Cause = "Its buffer is full, or it cannot keep up."
		notice.Effect = "Traces are evicted, or batches are refused with a retryable error."
		return notice
	}
}
