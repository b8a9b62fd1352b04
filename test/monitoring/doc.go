// Package monitoring tests examples/monitoring against a real Prometheus that
// scrapes built Collectors.
package monitoring
