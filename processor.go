package adaptivetailsamplingprocessor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery/dispatch"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

var errNotRunning = errors.New("the sampler is starting or stopping; retry later")

// tailProcessor is the component in one traces or logs pipeline.
type tailProcessor struct {
	id component.ID
	// stream is the pipeline's index among the engine's outputs.
	stream          uint8
	findEngine      func() (*sharedEngine, error)
	shutdownTimeout *dispatch.ShutdownTimeout

	// mu guards the fields below. Each request holds the read lock until it is admitted, so that Shutdown waits for it.
	mu sync.RWMutex
	// engine is set while the pipeline runs.
	engine         *Engine
	refusesClients bool
}

func (*tailProcessor) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: false}
}

func (p *tailProcessor) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	return p.Take(ctx, intake.NewTracesRequest(td))
}

func (p *tailProcessor) ConsumeLogs(ctx context.Context, ld plog.Logs) error {
	return p.Take(ctx, intake.NewLogsRequest(ld))
}

// Take admits all records of a request and returns nil, or admits none.
func (p *tailProcessor) Take(ctx context.Context, request intake.Request) error {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.engine == nil || p.refusesClients && client.FromContext(ctx).Addr != nil {
		return fmt.Errorf("%s: %w", p.id, errNotRunning)
	}
	if err := p.engine.admitRequest(ctx, p.stream, request); err != nil {
		return fmt.Errorf("%s: %w", p.id, err)
	}
	return nil
}

// refuseClients waits for the requests in progress, and refuses later ones from clients, which retry them. A request
// without a client's address is still admitted: it may be the last flush of a batch processor, which does not retry.
func (p *tailProcessor) refuseClients() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusesClients = true
}

// Observer returns the engine's observers, so that a receiver can report the requests that it refuses.
func (p *tailProcessor) Observer() observe.Observer {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.engine == nil {
		return observe.Nop{}
	}
	return p.engine.observers
}

func (p *tailProcessor) Start(ctx context.Context, host component.Host) error {
	shared, err := p.findEngine()
	if err != nil {
		return err
	}
	e, err := shared.acquire(ctx, host)
	if err != nil {
		return err
	}
	e.telemetry.Health.Attach(host)
	e.dispatcher.Start(p.stream)
	p.shutdownTimeout.AddPipeline()
	p.swapEngine(e)
	return nil
}

// Shutdown never fails, since an error would end the process during a reload. Pipelines
// stop one by one, and each one's next consumer stops right after it.
func (p *tailProcessor) Shutdown(ctx context.Context) error {
	shared, _ := p.findEngine() // If this fails, Start has failed too, and there is no engine.
	if e := p.swapEngine(nil); e != nil {
		e.telemetry.Health.Detach()
		p.shutdownTimeout.StopPipeline(ctx, func(ctx context.Context) { e.drainPipeline(ctx, p.stream) }, shared.release)
	}
	return nil
}

func (p *tailProcessor) swapEngine(e *Engine) *Engine {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := p.engine
	p.engine = e
	return previous
}

// sharedEngine runs an engine while any of its pipelines runs.
type sharedEngine struct {
	start func(context.Context, component.Host) (*Engine, error)

	mu             sync.Mutex // guards all fields below
	engine         *Engine
	referenceCount int
}

func (s *sharedEngine) acquire(ctx context.Context, host component.Host) (_ *Engine, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.referenceCount == 0 {
		if s.engine, err = s.start(ctx, host); err != nil {
			return nil, err
		}
	}
	s.referenceCount++
	return s.engine, nil
}

func (s *sharedEngine) release(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.referenceCount--
	if s.referenceCount == 0 {
		s.engine.cleanup.run(ctx)
	}
}
