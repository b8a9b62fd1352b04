package collectortest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
)

// Prometheus is a running Prometheus server.
type Prometheus struct {
	// Endpoint is host:port.
	Endpoint string
}

// RunPrometheus runs prometheus with config on a free loopback port until the test ends. It skips the test if
// prometheus is not on PATH.
func RunPrometheus(tb testing.TB, config string) *Prometheus {
	tb.Helper()
	binary, err := exec.LookPath("prometheus")
	if err != nil {
		tb.Skip("needs prometheus on PATH")
	}
	endpoints, err := servertest.ReserveEndpoints(1)
	require.NoError(tb, err)
	cmd := exec.Command(binary, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+endpoints[0],
		"--enable-feature=exemplar-storage")
	cmd.Dir = tb.TempDir()
	require.NoError(tb, os.WriteFile(filepath.Join(cmd.Dir, "prometheus.yml"), []byte(config), 0o600))
	process, err := servertest.StartProcess(cmd, "Server is ready")
	require.NoError(tb, err)
	tb.Cleanup(process.Kill)
	return &Prometheus{Endpoint: endpoints[0]}
}

// Query evaluates a PromQL expression that returns an instant vector.
func (p *Prometheus) Query(query string) (model.Vector, error) {
	data, err := callPrometheusAPI[struct{ Result model.Vector }](p, "query?query="+url.QueryEscape(query))
	return data.Result, err
}

// Exemplar is an exemplar that Prometheus has stored.
type Exemplar struct {
	Labels map[string]string
	Value  model.SampleValue
}

// ListExemplars returns the exemplars of the series that selector matches.
func (p *Prometheus) ListExemplars(selector string) (exemplars []Exemplar, err error) {
	data, err := callPrometheusAPI[[]struct{ Exemplars []Exemplar }](p, "query_exemplars?query="+url.QueryEscape(selector))
	for _, series := range data {
		exemplars = append(exemplars, series.Exemplars...)
	}
	return exemplars, err
}

// ListAnnotations returns the annotations of the active alerts, with their templates expanded.
func (p *Prometheus) ListAnnotations() (texts []string, err error) {
	data, err := callPrometheusAPI[struct {
		Alerts []struct{ Annotations map[string]string }
	}](p, "alerts")
	for _, alert := range data.Alerts {
		texts = slices.AppendSeq(texts, maps.Values(alert.Annotations))
	}
	return texts, err
}

func callPrometheusAPI[T any](p *Prometheus, path string) (data T, err error) {
	resp, err := (&http.Client{Timeout: serverTimeout}).Get("http://" + p.Endpoint + "/api/v1/" + path) //nolint:noctx // It has a timeout.
	if err != nil {
		return data, err
	}
	defer resp.Body.Close()
	var response struct {
		Error string
		Data  T
	}
	if err := json.NewDecoder(resp.Body).Decode(&response); err != nil {
		return data, err
	}
	if response.Error != "" {
		return data, fmt.Errorf("request to Prometheus for %s: %s", path, response.Error)
	}
	return response.Data, nil
}
