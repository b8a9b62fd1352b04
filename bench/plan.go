package main

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// job is a cell and the candidates to run in it.
type job struct {
	cell       cell
	candidates []candidate
}

func planJobs(opts options) ([]job, error) {
	isWholeSeconds := opts.holdTime%time.Second == 0 && opts.window%time.Second == 0
	if opts.holdTime < 0 || opts.window < 0 || opts.rate < 0 || opts.runs < 1 || !isWholeSeconds {
		return nil, errors.New("-hold, -window, -rate and -runs must be positive, " +
			"and -hold and -window must be whole seconds, because tail_sampling decides once per second")
	}
	selected, err := selectCells(opts)
	if err != nil {
		return nil, err
	}
	requestedNames := strings.FieldsFunc(opts.candidates, isComma)
	for _, name := range requestedNames {
		if !slices.Contains(allCandidates, candidate(name)) {
			return nil, fmt.Errorf("-contestants has the unknown name %q; choose from %v", name, allCandidates)
		}
	}
	if slices.Contains(requestedNames, string(contrib)) && opts.contrib == "" {
		return nil, errors.New("-contestants names contrib, but -contrib is not set; run make bench-contrib")
	}

	if opts.baseline == "" && slices.ContainsFunc(requestedNames, func(name string) bool { return candidate(name).isBaseline() }) {
		return nil, errors.New("-contestants names a baseline, but -baseline is not set")
	}

	var jobs []job
	for _, c := range cells {
		isSelected := slices.ContainsFunc(selected, func(other cell) bool { return other.name == c.name })
		isReference := slices.ContainsFunc(selected, func(other cell) bool { return other.referenceCell == c.name })
		j := job{cell: c.withDefaults(opts)}
		for _, target := range allCandidates {
			isRequested := slices.Contains(requestedNames, string(target)) || len(requestedNames) == 0 && (target != spanIngest || !c.isHeadline)
			if target.isBaseline() && opts.baseline == "" || target == contrib && (opts.contrib == "" || !c.supportsContrib()) {
				continue
			}
			runsInCell := isSelected && (!target.isTailSampling() || c.referenceCell == "")
			runsAsReference := isReference && target.isTailSampling()
			if isRequested && (runsInCell || runsAsReference) {
				j.candidates = append(j.candidates, target)
			}
		}
		if len(j.candidates) > 0 {
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}

func selectCells(opts options) (selected []cell, err error) {
	if opts.cells == "" {
		return slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.isHeadline == opts.matrix }), nil
	}
	for _, pattern := range strings.FieldsFunc(opts.cells, isComma) {
		before := len(selected)
		for _, c := range cells {
			if matches, _ := path.Match(pattern, c.name); matches { // A malformed pattern matches nothing.
				selected = append(selected, c)
			}
		}
		if len(selected) == before {
			return nil, fmt.Errorf("no cell matches %q; -list shows them", pattern)
		}
	}
	return selected, nil
}

func isComma(r rune) bool { return r == ',' }
