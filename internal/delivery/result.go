package delivery

import (
	"errors"
	"net"
	"regexp"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxRetryAfter bounds the delay that a backend can request.
const maxRetryAfter = time.Hour

// resultKind classifies an export. Of several failed branches, the highest kind applies.
type resultKind uint8

const (
	resultAccepted resultKind = iota
	// resultRejected is InvalidArgument, 400 or 413: a record or the size may be invalid.
	resultRejected
	// resultDenied is 401, 403 or 404, which usually depend on the credential.
	resultDenied
	resultFailed
	resultThrottled
	resultTimedOut
	// resultUndecodable means that the consumer was not called.
	resultUndecodable
)

// result is the outcome of one export.
type result struct {
	kind resultKind
	// err contains no tenant metadata.
	err error
	// retryable is true if OTLP allows a retry of at least one failed branch.
	retryable  bool
	retryAfter time.Duration

	startedAt, endedAt time.Time
	credentials        credentialKey
	// remaining has the records that are still undelivered.
	remaining request
}

// The exporters' error types are private, so these conditions can be detected only from the error text.
var (
	retryAfterPattern     = regexp.MustCompile(`Throttle \(([^)]+)\)`)
	tooLargePattern       = regexp.MustCompile(`(?i)larger than max|Status Code 413|too large`)
	gatewayTimeoutPattern = regexp.MustCompile(`Status Code 504`)
	// The HTTP exporter reports a 2xx response with a malformed body as a permanent error.
	malformedSuccessPattern = regexp.MustCompile(`^Permanent error: error parsing \w+ response`)
)

// classifyError combines the classifications of all branches of err.
func classifyError(err error) (r result) {
	for _, branch := range listBranches(err) {
		retryAfter := parseRetryAfter(branch)
		r.retryAfter = max(r.retryAfter, retryAfter)
		r.kind = max(r.kind, classifyBranch(branch, retryAfter))
		r.retryable = r.retryable || !consumererror.IsPermanent(branch)
	}
	return r
}

// IsInvalidRequest reports whether an export failed only because the backend rejected its content or size.
func IsInvalidRequest(err error) bool { return classifyError(err).kind == resultRejected }

// listBranches flattens errors that fan-outs and connectors have joined. IsPermanent
// alone is true if any branch is permanent, and would hide a retryable one.
func listBranches(err error) (branches []error) {
	if err == nil {
		return nil
	}
	joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	if !ok || consumererror.IsPermanent(err) && !consumererror.IsPermanent(joined) {
		return []error{err}
	}
	for _, branch := range joined.Unwrap() {
		branches = append(branches, listBranches(branch)...)
	}
	return branches
}

// classifyBranch uses gRPC codes, to which the HTTP exporter maps its status codes.
func classifyBranch(err error, retryAfter time.Duration) resultKind {
	text := err.Error()
	code := status.Code(err)
	netError, isNetError := errors.AsType[net.Error](err) // context.DeadlineExceeded is one.
	switch {
	case malformedSuccessPattern.MatchString(text):
		return resultAccepted
	case code == codes.DeadlineExceeded, isNetError && netError.Timeout(), gatewayTimeoutPattern.MatchString(text):
		return resultTimedOut
	case code == codes.InvalidArgument, consumererror.IsPermanent(err) && tooLargePattern.MatchString(text):
		return resultRejected
	case code == codes.ResourceExhausted, retryAfter > 0:
		return resultThrottled
	case code == codes.Unauthenticated, code == codes.PermissionDenied, code == codes.Unimplemented, code == codes.NotFound:
		return resultDenied
	default:
		return resultFailed
	}
}

func parseRetryAfter(err error) (delay time.Duration) {
	if match := retryAfterPattern.FindStringSubmatch(err.Error()); match != nil {
		delay, _ = time.ParseDuration(match[1]) // An invalid duration requests no delay.
	}
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			delay = max(delay, info.GetRetryDelay().AsDuration())
		}
	}
	return min(delay, maxRetryAfter)
}
