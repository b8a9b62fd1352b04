package adaptivetailsamplingprocessor

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/intake"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/testutil/fixture"
)

func TestReload_WaitsForASlowRequestWithoutBlockingOthers(t *testing.T) {
	fixtures.Run(t, fixture.KeepTenth, func(t *testing.T, f *fixture.Fixture) {
		registry := getEngine(f).rules
		before := registry.current()
		var tasks sync.WaitGroup
		tasks.Go(func() {
			assert.NoError(t, registry.withCurrentRules(func(*ruleSet, *intake.EvaluationPlan) error {
				time.Sleep(admissionTimeout)
				return nil
			}))
		})
		synctest.Wait()
		tasks.Go(func() {
			registry.replace(fixture.Must(registry.compiler.compileRules(fixture.Must(loadConfig(fixture.KeepErrors)).Rules, nil)))
		})
		synctest.Wait()

		startedAt := time.Now()
		f.Send(fixture.Span{TraceID: fixture.HighID(1), Root: true})
		assert.Zero(t, time.Since(startedAt))
		assert.Same(t, before, registry.current(), "the slow request has not evaluated the new conditions")

		tasks.Wait()
		f.Send(fixture.Span{TraceID: fixture.LowID(2), Root: true, Failed: true})
		fixture.AdvanceTime(fixture.AfterDelay)
		assert.Equal(t, 1, f.ReadCount("traces_sampled", "rule=tenth"))
		assert.Equal(t, 1, f.ReadCount("traces_sampled", "rule=errors"))
	})
}
