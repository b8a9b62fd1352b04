package delivery

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFIFO_HalvesDoNotWaitBehindQuarantinedRetries(t *testing.T) {
	var f fifo
	retry := request{isQuarantined: true, history: failureHistory{count: 1}}
	half := retry.withBisection(resultFailed, true)
	for range 50 {
		f.pushBack(retry)
	}
	f.pushBack(half)

	assert.Nil(t, f.pop(maxRequestSize).parent)
	assert.Same(t, half.parent, f.pop(maxRequestSize).parent)
	assert.True(t, f.hasQuarantined())
}
