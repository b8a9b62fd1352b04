package adaptivetailsamplingprocessor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
)

const (
	// ledgerKey names both the storage client and its key.
	ledgerKey = "budget"
	// ledgerSyncInterval is the most spending that a crash forgets.
	ledgerSyncInterval = 5 * time.Second
	// ledgerSyncTimeout limits one synchronization, and so the delay of a start or a shutdown.
	ledgerSyncTimeout = 2 * time.Second
)

// ledgerStorage implements ledger.LocalStore.
type ledgerStorage struct {
	client storage.Client
	key    string
}

func (s ledgerStorage) Save(ctx context.Context, data []byte) error {
	return s.client.Batch(ctx, storage.SetOperation(s.key, data))
}

// addLedgerSync loads the volume that has been spent, and then saves and shares it periodically. It must run after addFleet.
func (c *engineComponents) addLedgerSync(ctx context.Context, host component.Host) error {
	var local ledger.LocalStore
	if c.cfg.Storage != nil {
		opened, err := c.openLedgerStorage(ctx, host)
		if err != nil {
			return err
		}
		local = opened
	}
	var shared ledger.SharedStore
	if c.member != nil {
		shared = c.member
	}
	syncLedger := func() {
		if !c.rules.usesPeriodBudget() {
			c.telemetry.BudgetSaved(nil)
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), ledgerSyncTimeout)
		defer cancel()
		c.telemetry.BudgetSaved(c.rules.ledger.Sync(ctx, c.clock(), local, shared))
	}
	syncLedger()
	stop := periodic.Every(ledgerSyncInterval, syncLedger)
	c.cleanup.addWithTimeout("the budget's history", ledgerSyncTimeout, func(context.Context) error {
		stop()
		syncLedger()
		return nil
	})
	return nil
}

func (c *engineComponents) openLedgerStorage(ctx context.Context, host component.Host) (ledgerStorage, error) {
	opened := ledgerStorage{key: ledgerKey}
	if c.cfg.DryRun { // The volume of a trial must not count against the real budget.
		opened.key += "_dry_run"
	}
	var data []byte
	var err error
	opened.client, data, err = c.openStoredValue(ctx, host, ledgerKey, opened.key)
	if err != nil {
		return opened, err
	}
	err = c.rules.ledger.Restore(c.clock(), data)
	if errors.Is(err, ledger.ErrCorrupt) {
		c.telemetry.Logger.Warn("The stored volume of the budget is lost. Unless the fleet has it, "+
			"the rest of the period gets its proportion of budget.volume", zap.Error(err))
		return opened, nil
	}
	return opened, err
}
