package ratecontrol

import (
	"slices"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol/ledger"
)

const (
	// spikeDuration is how much longer a demand above the profile is assumed to last.
	spikeDuration = secondsPerHour
	// headroomTime is the time constant at which a rule can spend its headroom, and minPacingTime is the shortest at which
	// it spends its allocation. Both exceed the delay of a fleet's counters and of the controllers.
	headroomTime  seconds = 600
	minPacingTime seconds = 60
)

// PeriodConfig describes a volume for each day or month.
type PeriodConfig struct {
	Volume Volume
	Period ledger.Period
	// RuleNames has the name of each rank, or "" for one that keeps nothing.
	RuleNames []string
	// LastRuleRank is the rank of the last configured rule. It sets which limit of computeMaxOverspend applies to a rank.
	LastRuleRank int
}

// periodPlanner turns the volume that remains in a period into a limit for each rank. It plans again every second from
// what has been spent (receding-horizon control), so an error of the forecast is corrected within the period.
type periodPlanner struct {
	PeriodConfig
	view ledger.View
	// profiles is parallel to RuleNames. They were fitted in the hour fittedHour, to the ledger's revision fittedRevision.
	profiles       []profile
	fittedHour     time.Time
	fittedRevision int64
}

// periodState is the position in the current period.
type periodState struct {
	now, start, recordedSince, end time.Time
	timeLeft                       seconds
	// limit is the proportion of the volume for the time from recordedSince.
	limit, spent Volume
}

func (p *periodPlanner) readState(now time.Time) periodState {
	s := periodState{now: now, start: p.Period.Start(now), end: p.Period.End(now)}
	s.recordedSince = clampTime(p.view.Since(), s.start, now)
	s.timeLeft = secondsBetween(now, s.end)
	s.limit = p.Volume.times(divideOrZero(secondsBetween(s.recordedSince, s.end), secondsBetween(s.start, s.end)))
	s.spent = Volume(p.view.ReadSpent(p.Period, now))
	return s
}

func clampTime(t, earliest, latest time.Time) time.Time {
	switch {
	case t.Before(earliest):
		return earliest
	case t.After(latest):
		return latest
	default:
		return t
	}
}

// computeMeanRate returns the rate that spends the volume evenly in the period that contains now.
func (c *PeriodConfig) computeMeanRate(now time.Time) Rate {
	return c.Volume.per(secondsBetween(c.Period.Start(now), c.Period.End(now)))
}

func (p *periodPlanner) updateProfiles(s *periodState) {
	hour := ledger.Hour.Start(s.now)
	revision := p.view.Revision()
	if p.profiles != nil && hour.Equal(p.fittedHour) && revision == p.fittedRevision {
		return
	}
	p.fittedHour = hour
	p.fittedRevision = revision
	p.profiles = make([]profile, len(p.RuleNames))
	for rank, name := range p.RuleNames {
		p.profiles[rank] = fitProfile(newDemandHistory(p.view.ReadDemand(s.now, name)), s.start, hour, s.end)
	}
}

// periodAllocation divides the remaining volume among the ranks. Its rates are means over the rest of the period.
type periodAllocation struct {
	periodState
	// forecast is each rank's demand, and available is what the forecasts of the earlier ranks leave for it.
	forecast, available []Rate
	reserve             Rate
}

// sumAvailable omits the minimum capacity of a volume that is spent, which is only a rate.
func (a *periodAllocation) sumAvailable(rank int) Volume {
	return clamp(a.limit-a.spent, 0, a.available[rank].over(a.timeLeft))
}

// allocate serves the forecasts in strict priority. recent is the fleet's demand by rank, and maxRate bounds the total.
func (p *periodPlanner) allocate(now time.Time, recent []Rate, maxRate Rate) periodAllocation {
	a := periodAllocation{periodState: p.readState(now), forecast: slices.Clone(recent[:len(p.RuleNames)])}
	p.updateProfiles(&a.periodState)
	for rank := range p.profiles {
		if profile := &p.profiles[rank]; profile.isKnown() {
			spike := max(recent[rank]-profile.rateAt(now).times(profile.recentRatio), 0).over(min(spikeDuration, a.timeLeft))
			a.forecast[rank] = (profile.sumFrom(now).times(profile.recentRatio) + spike).per(a.timeLeft)
		}
	}
	// A volume that is spent still leaves a little, so that no probability reaches 0.
	capacity := max((a.limit - a.spent).per(max(a.timeLeft, minPacingTime)), p.computeMeanRate(now).times(reserveFraction))
	capacity = min(capacity, maxRate)
	a.reserve = computeReserve(a.forecast, capacity)
	a.available = allocateByPriority(a.forecast, capacity, a.reserve)
	return a
}

// computeLimits returns the fleet's limit for each rank in RuleNames. It has three parts:
//
//   - The pace spends what is available in proportion to the forecast, and so at a constant probability.
//   - The headroom, which adds to the pace, lets a rank whose profile leaves a surplus keep a spike. It is the period's
//     underspend, plus the rank's maximum overspend.
//   - The burst limit holds the same probability when an hour's demand comes within minutes.
func (p *periodPlanner) computeLimits(now time.Time, recent []Rate) []Rate {
	a := p.allocate(now, recent, 1/minMagnitude)
	underspend := max(p.computeUnderspend(&a, p.Period), p.computeUnderspend(&a, ledger.Day))
	excess := p.sumExcessUpToRank(now)
	limits := make([]Rate, len(p.profiles))
	var shape demandShape
	for rank := len(p.profiles) - 1; rank >= 0; rank-- {
		profile := &p.profiles[rank]
		shape.add(&a.periodState, profile, recent[rank])
		pace := a.available[rank].times(shape.computeCurrentRatio(a.timeLeft))
		surplus := max(a.sumAvailable(rank)-profile.sumFrom(now), 0)
		ownUnderspend := max(underspend, -excess[rank]) // What later ranks overspend does not count against this one.
		headroom := clamp(ownUnderspend+p.computeMaxOverspend(&a, rank, surplus), 0, surplus)
		limits[rank] = max(pace+headroom.per(headroomTime), p.computeBurstLimit(&a, rank, recent[rank], underspend), a.reserve)
	}
	return limits
}

// sumExcessUpToRank returns, for each rank, what it and the earlier ones have spent above their profiles in the current day.
func (p *periodPlanner) sumExcessUpToRank(now time.Time) []Volume {
	sums := make([]Volume, len(p.profiles))
	var sum Volume
	for rank, name := range p.RuleNames {
		forecast := p.profiles[rank].sumFrom(ledger.Day.Start(now)) - p.profiles[rank].sumFrom(now)
		sum += max(Volume(p.view.ReadRuleSpent(ledger.Day, now, name))-forecast, 0)
		sums[rank] = sum
	}
	return sums
}

// computeMaxOverspend returns the volume that rank may spend ahead of the schedule. A spike lowers both that and the
// underspend, so it ends when it has used half. An earlier rule thus leaves half of its surplus to the later ones, and the
// last rule takes at most the next day's volume.
//
// Without a profile, a spike is indistinguishable from a steady demand that exceeds the volume. An earlier rule then gets only
// the next day's part of surplus.
func (p *periodPlanner) computeMaxOverspend(a *periodAllocation, rank int, surplus Volume) Volume {
	isKnown := p.profiles[rank].isKnown()
	nextDayFraction := min(divideOrZero(hoursPerDay*secondsPerHour, a.timeLeft), 1)
	switch {
	case rank < p.LastRuleRank && isKnown:
		return surplus
	case rank < p.LastRuleRank:
		return surplus.times(nextDayFraction)
	case isKnown:
		return a.sumAvailable(rank).times(nextDayFraction)
	default:
		return 0
	}
}

// computeBurstLimit returns the rate that keeps the planned fraction of the recent demand, as long as the spending is less
// than this hour's allocation ahead of the schedule.
func (p *periodPlanner) computeBurstLimit(a *periodAllocation, rank int, recent Rate, underspend Volume) Rate {
	profile := &p.profiles[rank]
	hourDemand := profile.rateAt(a.now).over(secondsPerHour)
	pendingDemand := max(hourDemand-Volume(p.view.ReadCurrentDemand(a.now, p.RuleNames[rank])), 0)
	available := a.sumAvailable(rank)
	fraction := float64(available / clampMagnitude(pendingDemand+profile.sumFrom(ledger.Hour.End(a.now))))
	maxOverspend := min(hourDemand.times(min(fraction, 1)), available)
	return min(recent.times(fraction), min(underspend+maxOverspend, available).per(minPacingTime))
}

// computeUnderspend returns how far the spending in the current window is below a schedule that follows the allocated part
// of each profile. A month is also measured by the day, so that it regains headroom after a spike or a reduction of the volume.
func (p *periodPlanner) computeUnderspend(a *periodAllocation, window ledger.Period) Volume {
	windowStart := clampTime(window.Start(a.now), a.recordedSince, a.now)
	sumScheduleFrom := func(t time.Time) Volume {
		sum := Rate(minMagnitude).over(secondsBetween(t, a.end)) // Without a profile, the schedule is even.
		for rank := range p.profiles {
			profile := &p.profiles[rank]
			allocatedFraction := min(a.sumAvailable(rank)/clampMagnitude(profile.sumFrom(a.now)), 1)
			sum += profile.sumFrom(t) * allocatedFraction
		}
		return sum
	}
	remaining := a.limit - a.spent
	remainingAtStart := remaining + Volume(p.view.ReadSpent(window, a.now))
	return remaining - remainingAtStart.times(divideOrZero(sumScheduleFrom(a.now), sumScheduleFrom(windowStart)))
}

// demandShape sums the demand of a rank and the later ones, which a sparse rank's own profile would not stand for.
type demandShape struct {
	// current, mean and remaining are from the profiles: for this hour, the whole period, and the rest of it.
	current, mean Rate
	remaining     Volume
	recent        Rate
}

func (d *demandShape) add(s *periodState, p *profile, recent Rate) {
	d.recent += recent
	if p.isKnown() {
		d.current += p.rateAt(s.now)
		d.mean += p.sumFrom(s.start).per(secondsBetween(s.start, s.end))
		d.remaining += p.sumFrom(s.now)
		return
	}
	d.current += recent
	d.mean += recent
	d.remaining += recent.over(s.timeLeft)
}

// computeCurrentRatio returns the current demand ÷ its mean over timeLeft. Demand above the profile counts up to the
// period's mean, so that traffic in an hour that was idle is served, and a spike does not raise the pace.
func (d *demandShape) computeCurrentRatio(timeLeft seconds) float64 {
	current := max(d.current, min(d.recent, d.mean))
	remaining := d.remaining + (current - d.current).over(min(spikeDuration, timeLeft))
	if remaining == 0 {
		return 1
	}
	return divideOrZero(current, max(remaining, current.over(min(minPacingTime, timeLeft))).per(timeLeft))
}
