package statuspage

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // For the HTML, CSS and script.
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/webstyle"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// Source provides the data of the page. Each call returns a value that the caller may modify.
type Source interface {
	Status() Status
	Trace(pcommon.TraceID) Trace
}

type handler struct {
	source   Source
	template *template.Template
	style    string
}

// NewHandler serves the page at /, and JSON at /status.json and /trace.json.
func NewHandler(source Source) http.Handler { return newHandler(source, &restoreHandler{}) }

func newHandler(source Source, restores *restoreHandler) http.Handler {
	h := &handler{source, template.Must(template.New("page").Funcs(templateFuncs).Parse(pageHTML)), webstyle.CSS + pageCSS}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", h.servePage)
	mux.HandleFunc("GET /status.json", h.serveStatus)
	mux.HandleFunc("GET /trace.json", h.serveTrace)
	mux.Handle("POST /restore", restores)
	policy := "default-src 'none'; style-src " + formatCSPHash(h.style) + "; script-src " + formatCSPHash(pageJS) +
		"; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// formatCSPHash returns the Content-Security-Policy source that allows one inline style or script. Browsers
// normalize CRLF to LF before hashing, so this does too.
func formatCSPHash(text string) string {
	sum := sha256.Sum256(bytes.ReplaceAll([]byte(text), []byte("\r\n"), []byte("\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (h *handler) readStatus() Status {
	s := h.source.Status()
	s.truncateLists()
	return s
}

func (h *handler) lookupTrace(query string) (*Trace, error) {
	id, digitCount, err := parseTraceID(query)
	if err != nil {
		return nil, err
	}
	t := h.source.Trace(id)
	t.ID = id.String()
	if t.State == StateNotRemembered && digitCount != 16 && digitCount != 32 {
		t.Why += fmt.Sprintf(" The ID had %d digits, and was padded with leading zeros: check that it is complete.", digitCount)
	}
	return &t, nil
}

// pageData is the input of the template.
type pageData struct {
	Status
	Style  template.CSS
	Script template.JS
	// Query is the text of the lookup form. If it is not empty, either Trace or LookupError is set.
	Query       string
	Trace       *Trace
	LookupError error
}

func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	//nolint:gosec // The style and the script are embedded files.
	data := pageData{Status: h.readStatus(), Style: template.CSS(h.style), Script: template.JS(pageJS)}
	if query := r.URL.Query().Get("trace_id"); query != "" {
		data.Trace, data.LookupError = h.lookupTrace(query)
		data.Query = query[:min(len(query), maxQueryBytes)]
	}
	var page bytes.Buffer
	err := h.template.Execute(&page, &data)
	writeResponse(w, http.StatusOK, "text/html; charset=utf-8", page.Bytes(), err)
}

func (h *handler) serveStatus(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, h.readStatus())
}

func (h *handler) serveTrace(w http.ResponseWriter, r *http.Request) {
	t, err := h.lookupTrace(r.URL.Query().Get("trace_id"))
	if err != nil {
		writeError(w, http.StatusBadRequest, err)
		return
	}
	writeJSON(w, http.StatusOK, t)
}

func writeError(w http.ResponseWriter, statusCode int, err error) {
	writeJSON(w, statusCode, map[string]string{"error": err.Error()})
}

func writeJSON(w http.ResponseWriter, statusCode int, value any) {
	body, err := json.MarshalIndent(value, "", "  ")
	writeResponse(w, statusCode, "application/json", append(body, '\n'), err)
}

func writeResponse(w http.ResponseWriter, statusCode int, contentType string, body []byte, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(statusCode)
	_, _ = w.Write(body) // It fails only if the client has disconnected.
}
