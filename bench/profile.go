package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// saveProfiles saves a CPU profile of the measurement window, and then a heap profile.
func (r *benchmarkRun) saveProfiles(ctx context.Context) error {
	if err := os.MkdirAll(r.profileDir, 0o750); err != nil {
		return err
	}
	if err := r.saveProfile(ctx, "cpu", fmt.Sprintf("profile?seconds=%.0f", r.cell.window.Seconds())); err != nil {
		return err
	}
	return r.saveProfile(ctx, "heap", "heap")
}

func (r *benchmarkRun) saveProfile(ctx context.Context, kind, query string) error {
	return r.readProfile(ctx, query, func(body io.Reader) error {
		profile, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(r.profileDir, fmt.Sprintf("%s.%s.%s.pprof", r.cell.name, r.candidate, kind)), profile, 0o600)
	})
}

// readProfile passes a response of the pprof extension to read.
func (r *benchmarkRun) readProfile(ctx context.Context, query string, read func(io.Reader) error) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.deployment.pprofEndpoint+"/debug/pprof/"+query, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("fetching %s: %s", req.URL, resp.Status)
	}
	return read(resp.Body)
}
