package adaptivetailsamplingprocessor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/await"
)

// cleanup undoes the steps of a start, in reverse order.
type cleanup struct {
	logger *zap.Logger
	steps  []func(context.Context)
}

// add registers a step whose error is only logged, since an error from Shutdown would end the process during a reload.
func (c *cleanup) add(resourceName string, closeResource func(context.Context) error) {
	c.steps = append(c.steps, func(ctx context.Context) {
		if err := closeResource(ctx); err != nil {
			c.logger.Warn("Could not close "+resourceName, zap.Error(err))
		}
	})
}

// addWithTimeout is add for a step that can ignore its context, such as a write to a disk that hangs.
func (c *cleanup) addWithTimeout(resourceName string, timeout time.Duration, closeResource func(context.Context) error) {
	c.add(resourceName, func(ctx context.Context) error {
		waitCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		var err error
		if !await.Call(waitCtx, func() { err = closeResource(ctx) }) {
			return fmt.Errorf("no result within %s", timeout)
		}
		return err
	})
}

// addFunc registers a step that cannot fail.
func (c *cleanup) addFunc(step func()) {
	c.steps = append(c.steps, func(context.Context) { step() })
}

func (c *cleanup) run(ctx context.Context) {
	for _, step := range slices.Backward(c.steps) {
		step(ctx)
	}
	c.steps = nil
}
