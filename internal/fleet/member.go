package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/ratecontrol"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/telemetry/observe"
)

const (
	heartbeatInterval = time.Second
	// leaveTimeout limits how long an unresponsive store delays a shutdown, regardless of fleet.timeout.
	leaveTimeout = time.Second
)

// MemberSettings has the identity and the dependencies of a Member.
type MemberSettings struct {
	// Name is the default for Config.Namespace.
	Name   string
	ID     MemberID
	DryRun bool
	// LongestHold is the maximum time for which a trace is pending.
	LongestHold    time.Duration
	DemandExchange DemandExchange
	Telemetry      *telemetry.Telemetry
}

// DemandExchange connects the heartbeat to the samplers of the current rules.
type DemandExchange interface {
	// Demands describes each rule's recent traffic.
	Demands(now time.Time) map[RuleKey]ratecontrol.Demand
	// Share sets this member's fraction of each rule's goal, from the demands of the other members.
	Share(now time.Time, getPeerDemands func(RuleKey) []ratecontrol.Demand)
}

// Member is this Collector's membership of a fleet. Its heartbeat goroutine divides the goals among the
// members. After a failure, only that goroutine calls the store, until a heartbeat succeeds.
type Member struct {
	name           string
	storeSettings  StoreSettings
	timeout        time.Duration
	demandExchange DemandExchange
	telemetry      *telemetry.Telemetry
	// stopHeartbeats stops the heartbeat goroutine, and cancelHeartbeat aborts the heartbeat in progress.
	stopHeartbeats  func()
	cancelHeartbeat context.CancelFunc
	// firstHeartbeatDone is closed when the first heartbeat has succeeded or failed.
	firstHeartbeatDone chan struct{}

	// The heartbeat goroutine owns the next three fields.
	store *Store
	// lastMemberCount is the number of members that the goals were last divided among.
	lastMemberCount int
	// rejoinDeadline is when all live members will have sent a heartbeat after an outage or a loss of data.
	rejoinDeadline time.Time

	// lastAnnouncementID belongs to the caller of ReadAnnouncements.
	lastAnnouncementID string

	mu sync.Mutex // guards all fields below
	// session is nil while the store is down, and storeErr is the cause.
	session    *session
	storeErr   error
	memberList []observe.Member
}

// session is a period in which the store has had no failure and no loss of data. Sessions are compared by pointer.
type session struct{ *Store }

// Join starts the heartbeat goroutine. It succeeds even if the store is unreachable.
func Join(ctx context.Context, cfg *Config, settings MemberSettings) (*Member, error) {
	tlsConfig, err := cfg.TLS.LoadTLSConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("fleet.tls: %w", err)
	}
	hostname, _ := os.Hostname() // It is only for display, so it may be empty.
	m := &Member{
		name:               hostname + "/" + settings.ID.String()[:6],
		timeout:            cfg.Timeout,
		demandExchange:     settings.DemandExchange,
		telemetry:          settings.Telemetry,
		firstHeartbeatDone: make(chan struct{}),
		storeSettings: StoreSettings{
			Endpoints:        cfg.Endpoints,
			TLS:              tlsConfig,
			Username:         cfg.Username,
			Password:         string(cfg.Password),
			MasterName:       cfg.Sentinel.MasterName,
			SentinelUsername: cfg.Sentinel.Username,
			SentinelPassword: string(cfg.Sentinel.Password),
			Namespace:        cmp.Or(cfg.Namespace, settings.Name),
			DryRun:           settings.DryRun,
			MemberID:         settings.ID,
			RecordTTL:        max(cfg.DecisionTTL, 2*(settings.LongestHold+GracePeriod)),
		},
	}
	m.memberList = []observe.Member{{Name: m.name, Self: true, LastSeen: time.Now()}}
	m.reportState()
	wakeOnce := make(chan struct{}, 1) // It starts the first heartbeat immediately.
	wakeOnce <- struct{}{}
	heartbeatCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	m.cancelHeartbeat = cancel
	m.stopHeartbeats = periodic.Run(heartbeatInterval, wakeOnce, func() time.Duration {
		m.runHeartbeat(heartbeatCtx)
		return heartbeatInterval
	})
	m.waitForFirstHeartbeat(ctx)
	return m, nil
}

// waitForFirstHeartbeat prevents the first traces from being decided locally when the store is available.
func (m *Member) waitForFirstHeartbeat(ctx context.Context) {
	select {
	case <-m.firstHeartbeatDone:
	case <-ctx.Done():
	case <-time.After(m.timeout):
		m.recordFailure(nil, fmt.Errorf("no reply to the first heartbeat within %s (fleet.timeout)", m.timeout))
	}
}

// Leave stops the heartbeat goroutine, and releases this member's fraction of the goals to the other members.
func (m *Member) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	context.AfterFunc(ctx, m.cancelHeartbeat)
	m.stopHeartbeats()
	if m.store == nil {
		return
	}
	if m.getSession() != nil {
		_ = m.store.DeregisterMember(ctx) // If it fails, the entry expires after memberTimeout.
	}
	m.store.Close()
}

func (m *Member) runHeartbeat(ctx context.Context) {
	current := m.getSession()
	if err := m.exchangeDemands(ctx, current); err != nil {
		m.recordFailure(current, err)
	}
	select {
	case <-m.firstHeartbeatDone:
	default:
		close(m.firstHeartbeatDone)
	}
}

// exchangeDemands publishes this member's demands and applies those of its peers. It reconnects if current is nil.
func (m *Member) exchangeDemands(ctx context.Context, current *session) (err error) {
	timeout := m.timeout + heartbeatInterval // A large decision cycle may precede the heartbeat in the pipeline.
	if current == nil {
		if m.store != nil {
			m.store.Close()
		}
		m.store, err = Dial(m.storeSettings)
		if err != nil {
			return err
		}
	}
	heartbeat := Heartbeat{Name: m.name, Demands: m.demandExchange.Demands(time.Now())}
	members, intact, err := m.sendHeartbeat(ctx, heartbeat, timeout)
	if err == nil && current == nil && m.lastMemberCount > 0 {
		// Check the latency after a reconnection. A decision cycle takes three round trips, so a slower store
		// would fail the next cycle. The heartbeat above cannot measure it, since it also opens connections.
		members, _, err = m.sendHeartbeat(ctx, heartbeat, m.timeout/4)
	}
	if err != nil {
		return err
	}
	if current == nil || !intact {
		m.rejoinDeadline = time.Now().Add(memberTimeout)
	}
	m.divideGoals(members)
	m.recordSuccess(current, members, intact)
	return nil
}

func (m *Member) sendHeartbeat(ctx context.Context, heartbeat Heartbeat, timeout time.Duration) (_ []Peer, intact bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return m.store.SendHeartbeat(ctx, heartbeat)
}

func (m *Member) divideGoals(members []Peer) {
	now := time.Now()
	if len(members) < m.lastMemberCount && now.Before(m.rejoinDeadline) {
		return // Otherwise the first member to reconnect would use the whole of each goal.
	}
	m.lastMemberCount = len(members)
	m.demandExchange.Share(now, func(key RuleKey) (peerDemands []ratecontrol.Demand) {
		for _, peer := range members {
			if demand, ok := peer.Demands[key]; ok && peer.ID != m.storeSettings.MemberID {
				peerDemands = append(peerDemands, demand)
			}
		}
		return peerDemands
	})
}

// getSession returns the current session, or nil while the store is down.
func (m *Member) getSession() *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.session
}

// recordSuccess applies the reply to a heartbeat that was sent in callSession. It starts a new session
// if callSession is nil or the store is not intact.
func (m *Member) recordSuccess(callSession *session, members []Peer, intact bool) {
	memberList := make([]observe.Member, len(members))
	for i, peer := range members {
		memberList[i] = observe.Member{
			Name:     peer.Name,
			Self:     peer.ID == m.storeSettings.MemberID,
			LastSeen: time.Now().Add(-peer.HeartbeatAge),
		}
	}
	slices.SortFunc(memberList, func(a, b observe.Member) int { return cmp.Compare(a.Name, b.Name) })

	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.session != callSession: // A call by the Coordinator failed during the heartbeat.
		return
	case callSession == nil:
		m.telemetry.Logger.Info("Joined the fleet", zap.String("member", m.name), zap.Int("members", len(members)))
		m.session = &session{m.store}
	case !intact:
		m.telemetry.RateLimitedLogger.Warn("The fleet's store has lost data; pending traces are being published again")
		m.session = &session{m.store}
	}
	m.storeErr = nil
	m.memberList = memberList
	m.reportState()
}

// recordFailure counts a failed call, and ends callSession if it is still the current session.
func (m *Member) recordFailure(callSession *session, cause error) {
	m.telemetry.FleetCallFailed()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session != callSession {
		return
	}
	message := cause.Error()
	for _, password := range []string{m.storeSettings.Password, m.storeSettings.SentinelPassword} {
		if password != "" { // A server may quote the arguments of an unknown command in its error.
			message = strings.ReplaceAll(message, password, "[REDACTED]")
		}
	}
	m.session = nil
	m.storeErr = fmt.Errorf("the fleet's store at %s is unavailable: %s", strings.Join(m.storeSettings.Endpoints, ", "), message)
	m.telemetry.RateLimitedLogger.Warn("Deciding alone until the fleet's store is available",
		zap.Bool("tls", m.storeSettings.TLS != nil), zap.Error(m.storeErr))
	m.reportState()
}

func (m *Member) reportState() {
	m.telemetry.FleetChanged(m.session != nil, len(m.memberList), m.storeErr)
}

// Status returns the state of the store, and the member list of the last successful heartbeat.
func (m *Member) Status() *observe.Fleet {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &observe.Fleet{StoreUp: m.session != nil, Members: slices.Clone(m.memberList)}
}
