package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlanJobs_SelectsCellsAndCandidates(t *testing.T) {
	defaults := []candidate{receiver, processor, tailSampling}
	tests := map[string]struct {
		opts     options
		expected map[string][]candidate
	}{
		"by default, the headline cells": {
			options{}, map[string][]candidate{
				"deployed": defaults, "deployed-otel-demo": defaults, "deployed-span-metrics": defaults,
				"generated": defaults, "otel-demo": defaults, "trainticket": defaults, "fleet": defaults,
			},
		},
		"a pattern and a candidate": {
			options{cells: "keep-*", candidates: "processor,baseline", baseline: "old"},
			map[string][]candidate{"keep-1": {processor, baseline}, "keep-100": {processor, baseline}},
		},
		"contrib only in the cells that it supports": {
			options{cells: "generated,fleet,rules-10,logs,deployed,storage", candidates: "contrib", contrib: "binary"},
			map[string][]candidate{"generated": {contrib}},
		},
		"contrib beside the others": {
			options{cells: "generated", contrib: "binary"}, map[string][]candidate{"generated": {receiver, processor, tailSampling, contrib}},
		},
		"a cell with a referenceCell runs tail_sampling in that cell": {
			options{cells: "storage"}, map[string][]candidate{"base": {tailSampling, spanIngest}, "storage": {receiver, processor}},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			tt.opts.runs = 1
			jobs, err := planJobs(tt.opts)
			require.NoError(t, err)
			actual := map[string][]candidate{}
			for _, j := range jobs {
				actual[j.cell.name] = j.candidates
			}
			assert.Equal(t, tt.expected, actual)
		})
	}
}

func TestPlanJobs_NamesInvalidFlags(t *testing.T) {
	for expected, opts := range map[string]options{
		`no cell matches "nope"`: {cells: "base,nope"},
		`unknown name "nope"`:    {candidates: "nope"},
		"-contrib is not set":    {candidates: "contrib"},
		"-baseline is not set":   {candidates: "baseline-receiver"},
		"whole seconds":          {holdTime: 1500 * time.Millisecond},
	} {
		opts.runs = 1
		_, err := planJobs(opts)
		assert.ErrorContains(t, err, expected)
	}
}
