package spanmetrics

import (
	"context"
	"testing"

	"github.com/open-telemetry/opentelemetry-collector-contrib/connector/spanmetricsconnector"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/connector/connectortest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pipeline"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/servertest"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/otlpsamplingreceiver"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/test/collectortest"
)

const samplerRules = `rules: [
  {name: errors, conditions: [span.status.code == STATUS_CODE_ERROR], sampler: {type: always_sample}},
  {name: rest, sampler: {type: probabilistic, sampling_percentage: 10}}]`

func loadConfig(tb testing.TB, factory component.Factory, text string) component.Config {
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(text))
	require.NoError(tb, err)
	conf, err := retrieved.AsConf()
	require.NoError(tb, err)
	cfg := factory.CreateDefaultConfig()
	require.NoError(tb, conf.Unmarshal(cfg))
	require.NoError(tb, confmap.Validate(cfg))
	return cfg
}

// startComponents starts each of components, and returns a function that stops them. The test's cleanup calls it too.
func startComponents(tb testing.TB, components ...component.Component) (stop func()) {
	stop = func() {
		for _, c := range components {
			require.NoError(tb, c.Shutdown(context.Background()))
		}
	}
	tb.Cleanup(stop)
	for _, c := range components {
		require.NoError(tb, c.Start(context.Background(), componenttest.NewNopHost()))
	}
	return stop
}

// startConnector starts contrib's connector with settings, the contents of a flow mapping.
func startConnector(tb testing.TB, settings string, next consumer.Metrics) consumer.Traces {
	factory := spanmetricsconnector.NewFactory()
	cfg := loadConfig(tb, factory, "{"+settings+"}")
	connector := fixture.Must(factory.CreateTracesToMetrics(tb.Context(), connectortest.NewNopSettings(factory.Type()), cfg, next))
	startComponents(tb, connector)
	return connector
}

// startProcessor starts the processor in a traces and a metrics pipeline.
func startProcessor(tb testing.TB, settings string, next consumer.Metrics) processor.Traces {
	factory := adaptivetailsamplingprocessor.NewFactory()
	cfg := loadConfig(tb, factory, "{"+samplerRules+", "+settings+"}")
	nopSettings := processortest.NewNopSettings(factory.Type())
	traces := fixture.Must(factory.CreateTraces(tb.Context(), nopSettings, cfg, consumertest.NewNop()))
	startComponents(tb, traces, fixture.Must(factory.CreateMetrics(tb.Context(), nopSettings, cfg, next)))
	return traces
}

// startReceiver starts otlp_sampling in a traces and a metrics pipeline.
func startReceiver(tb testing.TB, settings string, next consumer.Metrics) (_ *collectortest.Sender, stop func()) {
	endpoint := fixture.Must(servertest.ReserveEndpoints(1))[0]
	factory := otlpsamplingreceiver.NewFactory()
	cfg := loadConfig(tb, factory, "{protocols: {http: {endpoint: '"+endpoint+"'}}, sampling: {"+samplerRules+", "+settings+"}}")
	nopSettings := receivertest.NewNopSettings(factory.Type())
	stop = startComponents(tb,
		fixture.Must(factory.CreateTraces(tb.Context(), nopSettings, cfg, consumertest.NewNop())),
		fixture.Must(factory.CreateMetrics(tb.Context(), nopSettings, cfg, next)))
	sender := collectortest.NewHTTPSender(endpoint)
	tb.Cleanup(sender.Close)
	return sender, stop
}

// sendEncoded gives the processor an OTLP payload, as the receiver does.
func sendEncoded(ctx context.Context, sampler processor.Traces, payload []byte) error {
	request, err := intake.NewEncodedRequest(pipeline.SignalTraces, payload)
	if err != nil {
		return err
	}
	return sampler.(interface {
		Take(context.Context, intake.Request) error
	}).Take(ctx, request)
}

func encodeTraces(td ptrace.Traces) []byte {
	return fixture.Must(new(ptrace.ProtoMarshaler).MarshalTraces(td))
}
