package statuspage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	noopmetric "go.opentelemetry.io/otel/metric/noop"
	nooptrace "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
)

// Serve serves an engine's page until stop is called.
func Serve(
	ctx context.Context, cfg confighttp.ServerConfig, host component.Host, settings component.TelemetrySettings, engine Engine,
) (stop func() error, _ error) {
	// An open page polls every second, so its requests are not instrumented.
	settings.TracerProvider = nooptrace.NewTracerProvider()
	settings.MeterProvider = noopmetric.NewMeterProvider()
	listener, err := cfg.ToListener(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the status page at debug.endpoint %s: %w", cfg.NetAddr.Endpoint, err)
	}
	restores := &restoreHandler{
		restorer:   engine.Restorer,
		hasAuth:    cfg.Auth.HasValue(),
		isLoopback: isLoopbackListener(listener.Addr()),
		logger:     settings.Logger,
	}
	engine.BaseStatus.CanRestore = restores.isEnabled()
	server, err := cfg.ToServer(ctx, host.GetExtensions(), settings, newHandler(engine, restores))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("debug: %w", err), listener.Close())
	}
	if engine.Restorer != nil && !restores.isEnabled() {
		settings.Logger.Warn("Restores on request are disabled, because debug.endpoint is not a loopback address and has no auth")
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			settings.Logger.Error("The status page has stopped; sampling continues", zap.Error(err))
		}
	})
	stopSampling := periodic.Every(SampleInterval, func() { engine.Counter.Sample(time.Now()) })
	settings.Logger.Info("Serving the status page", zap.Stringer("endpoint", listener.Addr()))
	return func() error {
		defer serving.Wait()
		stopSampling()
		return server.Close()
	}, nil
}
