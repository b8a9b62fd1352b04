package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
)

const fleetSize = 3

// deployment is all processes of one candidate.
type deployment struct {
	// collectors is in shutdown order: upstream first.
	collectors []*collectortest.Collector
	// entryPoints is the Collectors that receive the generated traffic.
	entryPoints []*collectortest.Collector
	store       *servertest.Store
	// pprofEndpoint is the pprof address of the first sampling Collector, or empty without -profile.
	pprofEndpoint string
	dir           string
	// usesReceiver means that otlp_sampling replaces otlp and the processor.
	usesReceiver bool
}

// startDeployment starts the processes. The caller must close the result even if there is an error.
func startDeployment(opts options, c cell, target candidate, data templateData) (d *deployment, err error) {
	d = &deployment{}
	d.dir, err = os.MkdirTemp("", "bench")
	if err != nil {
		return d, err
	}
	d.usesReceiver = target == receiver || target == baselineReceiver
	file := "adaptive"
	switch target {
	case baseline, baselineReceiver:
		opts.collector = opts.baseline
	case contrib:
		opts.collector = opts.contrib
		file = string(contrib)
	case tailSampling, spanIngest:
		file = string(tailSampling)
	case receiver, processor:
	}
	if opts.isProfiling() {
		endpoints, err := servertest.ReserveEndpoints(1)
		if err != nil {
			return d, err
		}
		d.pprofEndpoint = endpoints[0]
		data.Pprof = endpoints[0]
	}
	size := 1
	if c.fleet {
		size = fleetSize
	}
	if c.fleet && !target.isTailSampling() {
		d.store, err = servertest.StartStore()
		if err != nil {
			return d, err
		}
		data.Store = d.store.Endpoint
	}
	for range size {
		if err := d.startCollector(opts, c, file, data); err != nil {
			return d, err
		}
		data.Pprof = ""
		data.Backends = append(data.Backends, d.collectors[0].GRPCEndpoint)
	}
	d.entryPoints = d.collectors
	if c.fleet && target.isTailSampling() {
		err = d.startCollector(opts, c, "routing", data)
		d.entryPoints = d.collectors[:1]
	}
	return d, err
}

// startCollector starts a Collector from the template configs/<file>.yaml, and prepends it to d.collectors.
func (d *deployment) startCollector(opts options, c cell, file string, data templateData) error {
	var common, specific strings.Builder
	if err := configTemplates.ExecuteTemplate(&common, "common.yaml", data); err != nil {
		return err
	}
	if err := configTemplates.ExecuteTemplate(&specific, file+".yaml", data); err != nil {
		return err
	}
	env := []string{"GOGC=", "GOMEMLIMIT="} // Use the Go runtime's defaults.
	if c.cores > 0 {
		env = append(env, fmt.Sprint("GOMAXPROCS=", c.cores))
	}
	collector, err := collectortest.Start(collectortest.Options{
		Binary:              opts.collector,
		Config:              common.String(),
		Overlays:            []string{specific.String()},
		Env:                 env,
		Dir:                 d.dir,
		UseSamplingReceiver: d.usesReceiver,
	})
	if err == nil {
		d.collectors = slices.Insert(d.collectors, 0, collector)
	}
	return err
}

// readUsage returns the total usage of all processes, and the store's part of that total.
func (d *deployment) readUsage() (total, store collectortest.Usage, err error) {
	if d.store != nil {
		store, err = collectortest.ReadUsage(d.store.Process)
		if err != nil {
			return total, store, err
		}
	}
	total = store
	for _, collector := range d.collectors {
		usage, err := collectortest.ReadUsage(collector.Process)
		if err != nil {
			return total, store, err
		}
		total.CPU += usage.CPU
		total.PeakRSS += usage.PeakRSS
		total.WrittenBytes += usage.WrittenBytes
	}
	return total, store, nil
}

// drain stops the Collectors gracefully, so that they decide their pending traces.
func (d *deployment) drain() error {
	for _, collector := range d.collectors {
		if err := collector.Stop(); err != nil {
			return err
		}
	}
	return nil
}

func (d *deployment) close() {
	for _, collector := range d.collectors {
		collector.Kill()
	}
	if d.store != nil {
		d.store.Kill()
	}
	_ = os.RemoveAll(d.dir) // A leftover temporary directory is harmless.
}
