package forkjoin

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRun_CallsEachIndexOnce(t *testing.T) {
	for _, count := range []int{0, 1, 2, 1000} {
		callCounts := make([]int, count)
		Run(count, func(index int) { callCounts[index]++ })
		require.Equal(t, slices.Repeat([]int{1}, count), callCounts)
	}
}
