package adaptivetailsamplingprocessor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/processor"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/delivery/dispatch"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/fleet"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/group"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/journal"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/metadata"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/summary"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant/quota"
)

// storageCloseTimeout limits the wait for a storage client, which closes only after its last write.
const storageCloseTimeout = time.Second

// recordJournal persists admitted records, so that a restart can recover them. journal.None stores nothing.
type recordJournal interface {
	// Admit stores the blocks of a request, or fails and stores none.
	Admit([]*block.Block) error
	dispatch.Journal
}

// engineComponents is what an engine is built from. Each optional component starts as a no-op.
type engineComponents struct {
	settings     processor.Settings
	cfg          *Config
	clock        func() time.Time
	outputs      []dispatch.Output
	tenants      tenant.Policy
	telemetry    *telemetry.Telemetry
	advisor      *observe.Advisor
	rules        *ruleRegistry
	waits        *waits
	buffer       *buffer
	quotas       *quota.Table
	cycleMonitor cycleMonitor
	cleanup      *cleanup
	// dispatcher is set by newEngine.
	dispatcher *dispatch.Dispatcher

	journal        recordJournal
	archive        dropArchive
	coordinator    coordinator
	getFleetStatus func() *observe.Fleet
	groups         grouper
	// member is nil without a fleet.
	member *fleet.Member
	// groupStore shares the decisions of groups among members. It is nil unless a fleet shares its decisions.
	groupStore group.Fleet
	observers  observe.MultiObserver
	// changeQueues tell the fleet coordinator and the group table which traces have received records.
	changeQueues []*summary.ChangeQueue
	// fleetTracker is nil unless fleet_tracker is set.
	fleetTracker *fleetTracker

	newSpanCounter       func() intake.SpanCounter
	getSpanMetricsStatus func() observe.SpanMetrics
}

func newEngineComponents(
	settings processor.Settings, cfg *Config, clock func() time.Time, outputs []dispatch.Output, observers observe.MultiObserver,
) (*engineComponents, error) {
	t, err := telemetry.New(settings.ID, settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	rules, err := newRuleRegistry(cfg, settings.TelemetrySettings, t, clock)
	if err != nil {
		return nil, err
	}
	c := &engineComponents{
		settings:       settings,
		cfg:            cfg,
		clock:          clock,
		outputs:        outputs,
		telemetry:      t,
		tenants:        tenant.NewPolicy(cfg.TenantSettings()),
		rules:          rules,
		waits:          newWaits(cfg),
		cleanup:        &cleanup{logger: t.Logger},
		journal:        journal.None{},
		archive:        noArchive{},
		coordinator:    localCoordinator{},
		groups:         group.None{},
		getFleetStatus: func() *observe.Fleet { return nil },

		newSpanCounter:       func() intake.SpanCounter { return intake.NopCounter{} },
		getSpanMetricsStatus: func() observe.SpanMetrics { return observe.SpanMetrics{} },
	}
	c.advisor = &observe.Advisor{MaxReduction: c.waits.scaleReduction(maxWaitReduction)}
	c.quotas = quota.NewTable(cfg.maxBufferBytes(), func(stream uint8, id tenant.ID) tenant.Health {
		return c.dispatcher.GetHealth(stream, id)
	})
	c.buffer = newBuffer(cfg, c.waits, c.quotas, clock)
	c.observers = slices.Concat(observe.MultiObserver{t, c.advisor}, observers)
	c.cleanup.addFunc(rules.stop)
	return c, nil
}

// kind returns whether the engine runs in the processor or in the otlp_sampling receiver.
func (c *engineComponents) kind() component.Kind {
	if c.settings.ID.Type() == metadata.Type {
		return component.KindProcessor
	}
	return component.KindReceiver
}

// addStorage opens the journal, and returns what the previous run stored in it.
func (c *engineComponents) addStorage(ctx context.Context, host component.Host) (*journal.Contents, error) {
	var opened *journal.Journal
	var contents *journal.Contents
	err := c.openStorage(ctx, host, "", func(ctx context.Context, client storage.Client) (err error) {
		opened, contents, err = journal.Open(ctx, journal.Settings{
			Extension:           c.cfg.Storage.Type(),
			Client:              client,
			Tenants:             c.tenants,
			OnWrite:             c.telemetry.Written,
			SampledCacheSize:    c.cfg.DecisionCache.SampledCacheSize,
			NonSampledCacheSize: c.cfg.DecisionCache.NonSampledCacheSize,
		})
		if err != nil {
			return errors.Join(err, client.Close(ctx))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.journal = opened
	c.cleanup.add("the storage client", opened.Close)
	return contents, nil
}

// openStorage opens this component's storage client called name, and passes it to read, which then owns it.
// The journal's client has the empty name.
func (c *engineComponents) openStorage(
	ctx context.Context, host component.Host, name string, read func(context.Context, storage.Client) error,
) error {
	extension, ok := host.GetExtensions()[*c.cfg.Storage].(storage.Extension)
	if !ok {
		return fmt.Errorf("storage is %q, which is not a running storage extension; "+
			"define one, such as file_storage, and list it under service.extensions", c.cfg.Storage)
	}
	// bbolt panics in its own goroutine on some corrupt files. That cannot be recovered, so log the remedy in advance.
	c.telemetry.Logger.Info("Opening storage", zap.Stringer("storage", c.cfg.Storage), zap.String("if_bbolt_panics", journal.CorruptionRemedy))
	err := journal.OpenWithTimeout(ctx, func(ctx context.Context) error {
		client, err := extension.GetClient(ctx, c.kind(), c.settings.ID, name)
		if err != nil {
			return err
		}
		return read(ctx, client)
	})
	if err != nil {
		return fmt.Errorf("storage %q: %w", c.cfg.Storage, err)
	}
	return nil
}

// openStoredValue opens the storage client called name until the engine stops, and reads one key.
func (c *engineComponents) openStoredValue(ctx context.Context, host component.Host, name, key string) (storage.Client, []byte, error) {
	var client storage.Client
	stored := storage.GetOperation(key)
	err := c.openStorage(ctx, host, name, func(ctx context.Context, opened storage.Client) error {
		if err := opened.Batch(ctx, stored); err != nil {
			return errors.Join(err, opened.Close(ctx))
		}
		client = opened
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	c.cleanup.addWithTimeout("the storage client of the "+name, storageCloseTimeout, client.Close)
	return client, stored.Value, nil
}

// addFleet joins the fleet. If the fleet shares decisions, its coordinator replaces the local one.
func (c *engineComponents) addFleet(ctx context.Context, host component.Host) error {
	id, err := c.loadMemberID(ctx, host)
	if err != nil {
		return fmt.Errorf("the fleet member's ID: %w", err)
	}
	member, err := fleet.Join(ctx, c.cfg.Fleet.Get(), fleet.MemberSettings{
		Name:           c.settings.ID.String(),
		ID:             id,
		DryRun:         c.cfg.DryRun,
		LongestHold:    c.waits.configured.MaxHold(),
		DemandExchange: c.rules,
		Telemetry:      c.telemetry,
	})
	if err != nil {
		return err
	}
	c.member = member
	c.getFleetStatus = member.Status
	c.cleanup.add("the fleet", func(ctx context.Context) error {
		member.Leave(ctx)
		return nil
	})
	if c.cfg.sharesDecisions() {
		fleetCoordinator := fleet.NewCoordinator(member, c.buffer, &c.cycleMonitor, fleet.Timing{
			Tick:          c.cfg.cycleInterval(),
			DecisionDelay: c.waits.configured.DecisionDelay,
			SpanLimit:     int64(c.cfg.SpanLimit),
		})
		c.coordinator = fleetCoordinator
		c.groupStore = fleetCoordinator
		c.changeQueues = append(c.changeQueues, &fleetCoordinator.Changes)
	}
	return nil
}

// loadMemberID returns the ID that is persisted in storage. Without storage, each start gets a new random ID.
func (c *engineComponents) loadMemberID(ctx context.Context, host component.Host) (fleet.MemberID, error) {
	var id fleet.MemberID
	if c.cfg.Storage == nil {
		rand.Read(id[:])
		return id, nil
	}
	err := c.openStorage(ctx, host, "fleet", func(ctx context.Context, client storage.Client) (err error) {
		id, err = fleet.LoadMemberID(ctx, client)
		return err
	})
	if err != nil {
		return fleet.MemberID{}, err
	}
	return id, nil
}

// addGroups enables group_by and follow_links, if either is set. It must run after addFleet, which sets groupStore.
func (c *engineComponents) addGroups() {
	if len(c.cfg.GroupBy) == 0 && !c.cfg.FollowLinks {
		return
	}
	groups := group.New(group.Settings{
		Key:         c.rules.buildGroupKey,
		FollowLinks: c.cfg.FollowLinks,
		Rules:       c.rules,
		Buffer:      c.buffer,
		Fleet:       c.groupStore,
	})
	c.groups = groups
	c.changeQueues = append(c.changeQueues, &groups.Changes)
}
