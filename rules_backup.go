package adaptivetailsamplingprocessor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/condition/rulesfile"
)

const (
	// rulesBackupKey names both the storage client and its key, whose value is the text of the last valid rules file.
	rulesBackupKey     = "rules"
	rulesBackupTimeout = 5 * time.Second
)

// rulesFileError is an error in the rules file, as opposed to one in the configuration.
type rulesFileError struct{ error }

// mayUseRulesBackup reports whether a start can continue after err from compileConfig.
func mayUseRulesBackup(cfg *Config, err error) bool {
	_, inFile := errors.AsType[rulesFileError](err)
	return inFile && cfg.Storage != nil
}

// addRulesBackup stores each valid version of the rules file. If the file is invalid at present, it installs the stored version.
func (c *engineComponents) addRulesBackup(ctx context.Context, host component.Host) error {
	client, stored, err := c.openStoredValue(ctx, host, rulesBackupKey, rulesBackupKey)
	if err != nil {
		return err
	}
	c.rules.saveBackup = func(text string) {
		ctx, cancel := context.WithTimeout(context.Background(), rulesBackupTimeout)
		defer cancel()
		if err := client.Batch(ctx, storage.SetOperation(rulesBackupKey, []byte(text))); err != nil {
			c.telemetry.Logger.Warn("Cannot store the rules; a start with an invalid rules file would use older ones", zap.Error(err))
		}
	}
	if c.rules.startErr != nil {
		return c.rules.installBackup(stored)
	}
	if text := c.rules.compiler.file.Text(); text != string(stored) {
		c.rules.saveBackup(text)
	}
	return nil
}

func (rr *ruleRegistry) installBackup(text []byte) error {
	if len(text) == 0 {
		return fmt.Errorf("%w; storage has no earlier valid rules", rr.startErr)
	}
	set, err := rr.compiler.compileDecoded(rulesfile.Decode(string(text)))
	if err != nil {
		return fmt.Errorf("%w; the last valid rules in storage do not fit this configuration: %w", rr.startErr, err)
	}
	rr.replace(set)
	rr.telemetry.Logger.Warn("The rules file is invalid, so the Collector starts with the last valid rules from storage")
	rr.telemetry.RulesFileChanged(rr.compiler.file.Path, rr.startErr)
	return nil
}
