package statuspage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/restore"
)

const (
	// ProgressContentType, in a request's Accept header, selects a response with one restore.Result per line.
	ProgressContentType = "application/x-ndjson"
	maxRestoreBodyBytes = 1 << 20
	maxConditionBytes   = 4096
	// responseWriteTimeout replaces the server's write_timeout for each write, since a scan can take longer than that.
	responseWriteTimeout = 30 * time.Second
)

// RestoreRequest is the JSON schema of a request to /restore.
type RestoreRequest struct {
	TraceIDs   []string `json:"trace_ids,omitempty"`
	Conditions []string `json:"conditions,omitempty"`
	Since      string   `json:"since,omitempty"`
	MaxSpans   *int64   `json:"max_spans,omitempty"`
	DryRun     bool     `json:"dry_run,omitempty"`
}

// Restorer runs restore requests.
type Restorer interface {
	Restore(ctx context.Context, request restore.Request, reportProgress func(restore.Result)) (restore.Result, error)
}

// restoreHandler serves /restore.
type restoreHandler struct {
	// restorer is nil without an archive.
	restorer            Restorer
	hasAuth, isLoopback bool
	logger              *zap.Logger
}

// isEnabled reports whether any request can succeed.
func (h *restoreHandler) isEnabled() bool { return h.restorer != nil && (h.hasAuth || h.isLoopback) }

func isLoopbackListener(address net.Addr) bool {
	tcpAddress, isTCP := address.(*net.TCPAddr)
	return isTCP && tcpAddress.IP.IsLoopback() || address.Network() == "unix"
}

// isLoopbackHost reports whether a Host header names this machine in a way that DNS cannot rebind.
func isLoopbackHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}

// checkAccess returns the status code and the cause of a refusal, or a nil error.
func (h *restoreHandler) checkAccess(r *http.Request) (statusCode int, _ error) {
	switch {
	case !h.hasAuth && !h.isLoopback:
		return http.StatusForbidden, errors.New("restores are disabled, because debug.endpoint is not a loopback address and has no auth")
	case !h.hasAuth && !isLoopbackHost(r.Host): // A browser sends no credentials to a rebound host, so auth refuses that.
		return http.StatusForbidden, errors.New("the Host header is not localhost or a loopback address; use one of those, or set debug.auth")
	case new(http.CrossOriginProtection).Check(r) != nil:
		return http.StatusForbidden, errors.New("cross-origin requests are refused")
	case h.restorer == nil:
		return http.StatusNotFound, errors.New("this Collector has no archive; set archive.directory")
	default:
		return http.StatusOK, nil
	}
}

func (h *restoreHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if statusCode, err := h.checkAccess(r); err != nil {
		writeError(w, statusCode, err)
		return
	}
	request, err := readRestoreRequest(http.MaxBytesReader(w, r.Body, maxRestoreBodyBytes))
	if err != nil {
		writeError(w, http.StatusBadRequest, err)
		return
	}
	controller := http.NewResponseController(w)
	extendDeadline := func() { _ = controller.SetWriteDeadline(time.Now().Add(responseWriteTimeout)) } // It fails only if unsupported.
	isStreaming := false
	writeLine := func(result restore.Result) {
		if r.Header.Get("Accept") == ProgressContentType {
			isStreaming = true
			extendDeadline()
			w.Header().Set("Content-Type", ProgressContentType)
			// These fail only if the client has disconnected, which cancels the request's context.
			_ = json.NewEncoder(w).Encode(result)
			_ = controller.Flush()
		}
	}
	_ = controller.SetWriteDeadline(time.Time{})
	result, err := h.restorer.Restore(r.Context(), request, func(progress restore.Result) {
		writeLine(progress)
		_ = controller.SetWriteDeadline(time.Time{})
	})
	extendDeadline()
	if _, isInvalid := errors.AsType[restore.InvalidRequestError](err); isInvalid {
		writeError(w, http.StatusBadRequest, err)
		return
	}
	if !request.DryRun {
		h.logger.Info("Restored on request", zap.String("client", r.RemoteAddr), zap.Int64("traces", result.Traces),
			zap.Int64("spans", result.Spans), zap.Int64("pending_traces", result.PendingTraces), zap.Error(err))
	}
	switch {
	case isStreaming:
		writeLine(result)
	case err != nil:
		writeJSON(w, http.StatusServiceUnavailable, result)
	default:
		writeJSON(w, http.StatusOK, result)
	}
}

func readRestoreRequest(body io.Reader) (restore.Request, error) {
	const example = `{"trace_ids": ["ID"]} or {"conditions": ["OTTL"], "since": "10m"}`
	var decoded RestoreRequest
	decoder := json.NewDecoder(transform.NewReader(body, unicode.BOMOverride(transform.Nop)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&decoded)
	if err == nil {
		if _, tokenErr := decoder.Token(); !errors.Is(tokenErr, io.EOF) {
			err = errors.Join(errors.New("text follows the object"), tokenErr)
		}
	}
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return restore.Request{}, fmt.Errorf("the body is larger than the limit of %d bytes", maxRestoreBodyBytes)
	}
	switch {
	case err != nil:
		return restore.Request{}, fmt.Errorf("the body is not a valid request (%w); send JSON such as %s", err, example)
	case len(decoded.TraceIDs) > 0 && len(decoded.Conditions) == 0:
		return decoded.parseTraceIDs()
	case len(decoded.Conditions) > 0 && len(decoded.TraceIDs) == 0:
		return decoded.parseConditions()
	default:
		return restore.Request{}, fmt.Errorf("the request needs either trace_ids or conditions, as in %s", example)
	}
}

func (r *RestoreRequest) parseTraceIDs() (restore.Request, error) {
	request := restore.Request{DryRun: r.DryRun}
	if r.Since != "" || r.MaxSpans != nil {
		return request, errors.New("since and max_spans apply only to conditions; remove them from a request with trace_ids")
	}
	if len(r.TraceIDs) > restore.MaxTraceIDs {
		return request, fmt.Errorf("trace_ids has %d entries; use up to %d in one request", len(r.TraceIDs), restore.MaxTraceIDs)
	}
	for i, text := range r.TraceIDs {
		id, _, err := parseTraceID(text)
		if err != nil {
			return request, fmt.Errorf("trace_ids[%d] is %q: %w", i, truncateText(text, 2*idDigitCount), err)
		}
		request.TraceIDs = append(request.TraceIDs, id)
	}
	return request, nil
}

func (r *RestoreRequest) parseConditions() (request restore.Request, err error) {
	request = restore.Request{Conditions: r.Conditions, DryRun: r.DryRun}
	for i, text := range r.Conditions {
		if len(text) > maxConditionBytes {
			return request, fmt.Errorf("conditions[%d] has %d bytes; use up to %d", i, len(text), maxConditionBytes)
		}
	}
	if r.Since != "" {
		if request.Since, err = time.ParseDuration(r.Since); err != nil || request.Since <= 0 {
			return request, fmt.Errorf("since is %q; use a positive duration with its unit, such as 10m", truncateText(r.Since, idDigitCount))
		}
	}
	if r.MaxSpans != nil {
		if request.MaxSpans = *r.MaxSpans; request.MaxSpans <= 0 {
			return request, fmt.Errorf("max_spans is %d; use a number above 0", request.MaxSpans)
		}
	}
	return request, nil
}
