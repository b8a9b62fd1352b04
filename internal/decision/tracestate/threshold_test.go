package tracestate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHasEncodedThreshold_AgreesWithParse(t *testing.T) {
	inputs := []string{"ot=path:1", "a=th:8", "ot=p:2,a=x;th:8"}
	for input, raised := range expectedByInput {
		inputs = append(inputs, input, raised)
	}
	for _, input := range inputs {
		state := Parse(input)
		assert.Equal(t, state.OTel.TValue() != "", HasEncodedThreshold(state.String()), input)
	}
}

func TestParseStrictAdjustedCount_RequiresValidText(t *testing.T) {
	for text, expected := range map[string]float64{"": 1, "a=th:8": 1, "ot=th:8": 2, "a=1,ot=th:c": 4, "ot=th:8,Upper=1": 1} {
		assert.InDelta(t, expected, ParseStrictAdjustedCount(text), 0, text)
	}
}
