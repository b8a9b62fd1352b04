package ratecontrol

import (
	"slices"
	"time"
)

const (
	hoursPerDay  = 24
	hoursPerWeek = 7 * hoursPerDay
	// medianWidth is the width, in hours, of a running median. It removes a spike that spans two hours.
	medianWidth = 5
	// declineHours is the time for which demand must stay under the forecast to lower it. After one quiet hour, later rules
	// must not spend what is reserved for an earlier one.
	declineHours = medianWidth/2 + 1

	secondsPerHour seconds = 3600
)

// demandHistory is a rule's demand in each complete hour, the oldest first. The current hour has the index len(h).
type demandHistory []float64

// newDemandHistory removes the hours before the rule's first traffic, and the incomplete hour in which that began.
func newDemandHistory(hourly []float64) demandHistory {
	first := slices.IndexFunc(hourly, func(demand float64) bool { return demand > 0 })
	if first < 0 {
		return nil
	}
	return hourly[first+1:]
}

// computeLowerMedian sorts values, which must not be empty.
func computeLowerMedian(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// computeRunningMedian returns the median of the hours that are nearest to index.
func (h demandHistory) computeRunningMedian(index int) float64 {
	end := min(max(index-medianWidth/2, 0)+medianWidth, len(h))
	return computeLowerMedian(slices.Clone(h[max(end-medianWidth, 0):end]))
}

// computeDailyMedian returns the median demand for the time of day of index, in the week before index.
// Until that hour has two samples, neighbouring hours show whether one is a spike.
func (h demandHistory) computeDailyMedian(index int) float64 {
	var samples []float64
	for earlier := index - hoursPerDay; earlier >= max(index-hoursPerWeek, 0); earlier -= hoursPerDay {
		samples = append(samples, h[earlier])
	}
	switch len(samples) {
	case 0:
		return h.computeRunningMedian(index)
	case 1:
		return min(samples[0], h.computeRunningMedian(index-hoursPerDay))
	default:
		return computeLowerMedian(samples)
	}
}

// dailyCycle has the median demand for each hour of the day.
type dailyCycle struct {
	// dayStartIndex is the index in the history of the current day's first hour. It is negative on the history's first day.
	dayStartIndex int
	medians       [hoursPerDay]float64
}

// fitDailyCycle uses the same days for every hour. Otherwise, after a change of the level, the medians of the current day's
// past hours would move before those of its remaining hours, and the volume would be spent early.
func (h demandHistory) fitDailyCycle(dayStartIndex int) dailyCycle {
	cycle := dailyCycle{dayStartIndex: dayStartIndex}
	for hour := range cycle.medians {
		index := dayStartIndex + hour
		if index < 0 {
			index += hoursPerDay
		}
		cycle.medians[hour] = h.computeDailyMedian(index)
	}
	return cycle
}

func (c *dailyCycle) getMedian(index int) float64 {
	return c.medians[((index-c.dayStartIndex)%hoursPerDay+hoursPerDay)%hoursPerDay]
}

// computeLevel returns the median of demand ÷ cycle in the 24 hours from firstIndex, as far as h has them. It ignores
// a spike or an outage of less than half of those hours.
func (h demandHistory) computeLevel(cycle *dailyCycle, firstIndex int) float64 {
	ratios := append(make([]float64, 0, hoursPerDay+1), 1)
	for index := max(firstIndex, 0); index < min(firstIndex+hoursPerDay, len(h)); index++ {
		if median := cycle.getMedian(index); median > 0 {
			ratios = append(ratios, h[index]/median)
		}
	}
	return computeLowerMedian(ratios)
}

// computeRiseSinceLastDay returns the median, in the last hours, of demand ÷ the demand a day before. It is at least 1.
func (h demandHistory) computeRiseSinceLastDay() float64 {
	ratios := append(make([]float64, 0, medianWidth+1), 1)
	for index := max(len(h)-medianWidth, hoursPerDay); index < len(h); index++ {
		ratios = append(ratios, divideOrZero(h[index], h[index-hoursPerDay]))
	}
	return max(computeLowerMedian(ratios), 1)
}

// profile is a seasonal forecast of one rule's demand, for the hours of a period.
//
// It is biased low. Volume that is reserved for demand that does not come may never be spent, whereas unexpected demand only
// lowers the probability.
type profile struct {
	start time.Time
	// cumulative has the demand from start to each full hour. It is nil for a rule without history.
	cumulative []Volume
	// recentRatio is the highest demand ÷ forecast of the last declineHours, up to 1.
	recentRatio float64
}

// fitProfile forecasts the period from start to end, which contains the hour that follows the history.
func fitProfile(h demandHistory, start, currentHour, end time.Time) profile {
	if len(h) == 0 {
		return profile{}
	}
	daily := h.fitDailyCycle(len(h) - currentHour.Hour())
	// The medians follow a rise only after four days, so scale them to the last 24 hours.
	growth := max(h.computeLevel(&daily, len(h)-hoursPerDay), 1)
	riseSinceLastDay := h.computeRiseSinceLastDay()
	// offset is in hours from now, from -declineHours to less than a week. The last week's level around that hour gives the weekly cycle.
	predict := func(offset int) float64 {
		median := daily.getMedian(len(h) + offset)
		demand := growth * median
		// The medians of some hours may already show the growth, so the last day bounds it.
		if index := len(h) - hoursPerDay + (offset+hoursPerDay)%hoursPerDay; index >= 0 {
			demand = clamp(h[index]*riseSinceLastDay, median, demand)
		}
		if index := len(h) + offset - hoursPerWeek; index >= 0 {
			demand *= min(h.computeLevel(&daily, index-hoursPerDay/2), 1)
		}
		return demand
	}

	p := profile{start: start, cumulative: make([]Volume, end.Sub(start)/time.Hour+1)}
	for offset := -min(declineHours, len(h)); offset < 0; offset++ {
		p.recentRatio = max(p.recentRatio, computeRatioUpToOne(h[len(h)+offset], predict(offset)))
	}
	var week [hoursPerWeek]Volume
	for offset := range week {
		week[offset] = Volume(predict(offset))
	}
	elapsedHours := int(currentHour.Sub(start) / time.Hour)
	for hour := range len(p.cumulative) - 1 {
		offset := (hour - elapsedHours%hoursPerWeek + hoursPerWeek) % hoursPerWeek
		p.cumulative[hour+1] = p.cumulative[hour] + week[offset]
	}
	return p
}

func computeRatioUpToOne(demand, forecast float64) float64 {
	if demand >= forecast {
		return 1
	}
	return demand / forecast
}

func (p *profile) isKnown() bool { return p.cumulative != nil }

// findHour returns the index of the hour that contains t, which is within the period or at its end.
func (p *profile) findHour(t time.Time) int {
	return min(int(t.Sub(p.start)/time.Hour), len(p.cumulative)-2)
}

// rateAt returns 0 for a rule without history.
func (p *profile) rateAt(t time.Time) Rate {
	if !p.isKnown() {
		return 0
	}
	hour := p.findHour(t)
	return (p.cumulative[hour+1] - p.cumulative[hour]).per(secondsPerHour)
}

// sumFrom returns the demand from t to the end of the period, or 0 for a rule without history.
func (p *profile) sumFrom(t time.Time) Volume {
	if !p.isKnown() {
		return 0
	}
	nextHour := p.findHour(t) + 1
	restOfHour := secondsBetween(t, p.start.Add(time.Duration(nextHour)*time.Hour))
	return p.rateAt(t).over(restOfHour) + p.cumulative[len(p.cumulative)-1] - p.cumulative[nextHour]
}
