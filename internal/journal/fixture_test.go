package journal

import (
	"context"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/pkg/sampling"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/goleak"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Tests identify a span by its unique name, and a trace by a number.
type (
	spanName    = string
	traceNumber = int
)

func newTraceID(n traceNumber) (id pcommon.TraceID) {
	binary.BigEndian.PutUint64(id[:], uint64(n)+1)
	return id
}

func getTraceNumber(id pcommon.TraceID) traceNumber { return int(binary.BigEndian.Uint64(id[:])) - 1 }

var (
	minRandomness, _       = sampling.UnsignedToRandomness(0)
	maxRandomness, _       = sampling.UnsignedToRandomness(sampling.MaxAdjustedCount - 1)
	tenPercentThreshold, _ = sampling.ProbabilityToThreshold(0.1)
)

func newEntry(n traceNumber, threshold sampling.Threshold, randomness sampling.Randomness) decision.Entry {
	d := decision.New("rule", "", decision.RootSpan, time.Now(), &summary.Summary{Spans: 1})
	d.Threshold = threshold
	d.Randomness = randomness
	return decision.Entry{ID: newTraceID(n), Decision: d}
}

func newCertainKeep(n traceNumber) decision.Entry {
	return newEntry(n, sampling.AlwaysSampleThreshold, minRandomness)
}

func newCertainDrop(n traceNumber) decision.Entry {
	return newEntry(n, sampling.NeverSampleThreshold, minRandomness)
}

func newProbabilisticKeep(n traceNumber) decision.Entry {
	return newEntry(n, tenPercentThreshold, maxRandomness)
}

func newProbabilisticDrop(n traceNumber) decision.Entry {
	return newEntry(n, tenPercentThreshold, minRandomness)
}

func newSettings(store *fakeStore) Settings {
	return Settings{
		Extension:           component.MustNewType("file_storage"),
		Client:              store,
		SampledCacheSize:    1000,
		NonSampledCacheSize: 2000,
		OnWrite:             func(error) {},
	}
}

// fixture calls a Journal in the same way as the processor.
type fixture struct {
	*Journal
	t       testing.TB
	storage *fakeStore
	random  *rand.Rand
	blocks  block.Store
	pending map[traceNumber]block.Chain
	batches []*block.ExportBatch
	// recoveredDecisions has the decisions that Open returned.
	recoveredDecisions []decision.Entry
}

func openFixture(t testing.TB, store *fakeStore) *fixture {
	return openFixtureWithSettings(t, newSettings(store))
}

func openFixtureWithSettings(t testing.TB, settings Settings) *fixture {
	t.Helper()
	j, contents, err := Open(context.Background(), settings)
	require.NoError(t, err)
	f := &fixture{
		Journal: j, t: t, storage: settings.Client.(*fakeStore), random: rand.New(rand.NewPCG(1, 2)),
		pending: map[traceNumber]block.Chain{}, batches: contents.Batches, recoveredDecisions: contents.Decisions,
	}
	contents.Recover(func(p Pending) (blocks []*block.Block, _ *block.ExportBatch, err error) {
		err = f.packBlocks(p.Payload, func(packed []*block.Block) error {
			blocks = packed
			return nil
		})
		return blocks, nil, err
	})
	require.Zero(t, contents.CorruptCount)
	return f
}

func (f *fixture) close() { _ = f.Close(context.Background()) }

// sendSpans admits a request in which each span has size bytes of incompressible padding.
func (f *fixture) sendSpans(spans map[spanName]traceNumber, size int) error {
	td := ptrace.NewTraces()
	list := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, name := range slices.Sorted(maps.Keys(spans)) {
		s := list.AppendEmpty()
		padding := make([]byte, size)
		for i := range padding {
			padding[i] = byte(f.random.Uint32())
		}
		s.SetName(name)
		s.SetTraceID(newTraceID(spans[name]))
		s.Attributes().PutEmptyBytes("padding").FromRaw(padding)
	}
	payload, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	require.NoError(f.t, err)
	return f.packBlocks(payload, f.Admit)
}

// packBlocks packs payload into blocks and passes them to store. If that succeeds, their traces become pending.
func (f *fixture) packBlocks(payload []byte, store func([]*block.Block) error) error {
	var traces []traceNumber
	var groupOf []int32
	visitSpans(f.t, payload, func(_ spanName, n traceNumber) {
		if !slices.Contains(traces, n) {
			traces = append(traces, n)
		}
		groupOf = append(groupOf, int32(slices.Index(traces, n)))
	})
	groups := make([]block.Group, len(traces))
	origin := block.Origin{Tenant: storablePolicy.Seal(storablePolicy.FromContext(context.Background()))}
	blocks, err := f.blocks.Pack(block.Request{Origin: origin, Payload: payload, GroupIndexes: groupOf, Groups: groups})
	require.NoError(f.t, err)
	if err := store(blocks); err != nil {
		return err
	}
	for i, n := range traces {
		chain := f.pending[n]
		chain.Join(groups[i].Chain)
		f.pending[n] = chain
	}
	return nil
}

// runDecisionCycle applies entries, compacts every block that it can, and writes the changes.
func (f *fixture) runDecisionCycle(entries ...decision.Entry) error {
	for _, e := range entries {
		if n := getTraceNumber(e.ID); e.Kept() {
			f.blocks.Take(f.pending[n], 0)
		} else {
			f.blocks.Drop(f.pending[n])
		}
		delete(f.pending, getTraceNumber(e.ID))
	}
	var packer delivery.Packer
	for _, b := range f.blocks.ListModified() {
		require.NoError(f.t, b.ExtractRecords(func(_ int, record wire.Record) { packer.Add(b.Origin, record) }))
	}
	changed := f.blocks.Sweep(time.Now())
	batches := packer.Finish()
	f.batches = append(f.batches, batches...)
	f.StageCycle(Cycle{Decisions: slices.Values(entries), Changed: changed, Rewritten: f.blocks.Compact(time.Now(), true), Batches: batches})
	return f.Write()
}

func (f *fixture) deliverBatch(index int) error {
	f.ReplaceBatches(f.batches[index:index+1], nil)
	f.batches = slices.Delete(f.batches, index, index+1)
	return f.Write()
}

// drainPending decides all pending traces, 50 in each decision cycle. It keeps and delivers a tenth of them.
func (f *fixture) drainPending() {
	for traces := range slices.Chunk(slices.Sorted(maps.Keys(f.pending)), 50) {
		var entries []decision.Entry
		for _, n := range traces {
			if n%10 == 0 {
				entries = append(entries, newProbabilisticKeep(n))
			} else {
				entries = append(entries, newProbabilisticDrop(n))
			}
		}
		_ = f.runDecisionCycle(entries...)
		time.Sleep(100 * time.Millisecond)
	}
	for len(f.batches) > 0 {
		_ = f.deliverBatch(0)
	}
}

func visitSpans(t testing.TB, payload []byte, visit func(spanName, traceNumber)) {
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(payload)
	require.NoError(t, err)
	for _, resource := range td.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, s := range scope.Spans().All() {
				visit(s.Name(), getTraceNumber(s.TraceID()))
			}
		}
	}
}

func listSpans(t testing.TB, batches ...*block.ExportBatch) (spans []spanName) {
	for _, batch := range batches {
		payload, err := batch.Unpack(nil)
		require.NoError(t, err)
		visitSpans(t, payload, func(name spanName, _ traceNumber) { spans = append(spans, name) })
	}
	return spans
}

// recoverSpans opens a Journal on a copy of values, and returns the spans that it recovers.
func recoverSpans(t testing.TB, values map[string][]byte) (pending, undelivered []spanName) {
	j, contents, err := Open(context.Background(), newSettings(newFakeStore(values)))
	require.NoError(t, err)
	contents.Recover(func(p Pending) ([]*block.Block, *block.ExportBatch, error) {
		visitSpans(t, p.Payload, func(name spanName, _ traceNumber) { pending = append(pending, name) })
		return nil, nil, nil
	})
	require.Zero(t, contents.CorruptCount)
	require.NoError(t, j.Close(context.Background()))
	return pending, listSpans(t, contents.Batches...)
}

var storablePolicy = tenant.NewPolicy(tenant.Settings{Storage: true})
