package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/valkey-io/valkey-go"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/periodic"
)

const (
	// callPollInterval is how often a member reads its calls, and replyPollInterval how often a caller checks for the reply.
	callPollInterval  = 100 * time.Millisecond
	replyPollInterval = 20 * time.Millisecond
	// callTTL expires the calls of a member that does not read them, and the replies to a caller that has given up.
	callTTL = 10 * time.Second
	// maxCallDuration cancels a handler, and maxConcurrentCalls bounds the handlers that are running.
	maxCallDuration    = time.Minute
	maxConcurrentCalls = 64
)

// The first byte of a reply. The result or the error's text follows.
const (
	tagResult = 'R'
	tagError  = 'E'
)

var (
	errStoreDown = errors.New("the fleet's store is unavailable")
	errPeerLeft  = errors.New("it has left the fleet")
)

// Method names an operation that members call on each other. The names are part of the protocol.
type Method string

// The values of Method.
const (
	MethodLookup  Method = "lookup"
	MethodRestore Method = "restore"
)

// Handler executes the calls of one Method.
type Handler func(ctx context.Context, request []byte) ([]byte, error)

// Name returns the name under which the other members list this one.
func (m *Member) Name() string { return m.name }

// ListPeers returns the names of the other members, as of the last successful heartbeat.
func (m *Member) ListPeers() (names []string) {
	for _, member := range m.Status().Members {
		if !member.Self {
			names = append(names, member.Name)
		}
	}
	return names
}

// withStore runs call within fleet.timeout. An error does not end the session, since sampling does not depend on these calls.
func (m *Member) withStore(ctx context.Context, call func(context.Context, *Store) error) error {
	current := m.getSession()
	if current == nil {
		return errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	return call(ctx, current.Store)
}

func (m *Member) pushItem(ctx context.Context, listName string, item []byte) error {
	return m.withStore(ctx, func(ctx context.Context, s *Store) error {
		push := valkey.LuaExec{Keys: []string{s.keyPrefix + listName}, Args: []string{string(item), formatMillis(callTTL)}}
		_, err := s.runScript(ctx, notifyScript, []valkey.LuaExec{push})
		return err
	})
}

func (m *Member) popItems(ctx context.Context, listName string, maxCount int) (items []string, _ error) {
	err := m.withStore(ctx, func(ctx context.Context, s *Store) (err error) {
		items, err = s.client.Do(ctx, s.client.B().Lpop().Key(s.keyPrefix+listName).Count(int64(maxCount)).Build()).AsStrSlice()
		return err
	})
	if valkey.IsValkeyNil(err) {
		return nil, nil
	}
	return items, err
}

func formatCallList(memberName string) string { return "calls:" + memberName }

func formatReplyList(callID string) string { return "reply:" + callID }

// CallPeer runs a method on another member, and waits for its reply until that member leaves or ctx ends.
func (m *Member) CallPeer(ctx context.Context, peer string, method Method, request []byte) ([]byte, error) {
	callID := rand.Text()
	item := protowire.AppendString(nil, callID)
	item = protowire.AppendString(item, string(method))
	item = protowire.AppendBytes(item, request)
	if err := m.pushItem(ctx, formatCallList(peer), item); err != nil {
		return nil, err
	}
	for slices.Contains(m.ListPeers(), peer) {
		select {
		case <-time.After(replyPollInterval):
		case <-ctx.Done():
			return nil, fmt.Errorf("it has not replied: %w", ctx.Err())
		}
		replies, err := m.popItems(ctx, formatReplyList(callID), 1)
		if err != nil {
			return nil, err
		}
		if len(replies) > 0 {
			return decodeReply(replies[0])
		}
	}
	return nil, errPeerLeft
}

func decodeReply(reply string) ([]byte, error) {
	switch {
	case reply == "":
		return nil, field.ErrMalformed
	case reply[0] == tagResult:
		return []byte(reply[1:]), nil
	default:
		return nil, errors.New(reply[1:])
	}
}

// CallRestore is CallPeer with MethodRestore.
func (m *Member) CallRestore(ctx context.Context, peer string, request []byte) ([]byte, error) {
	return m.CallPeer(ctx, peer, MethodRestore, request)
}

// ServeCalls executes the calls of other members until stop is called.
func (m *Member) ServeCalls(handlers map[Method]Handler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	running := make(chan struct{}, maxConcurrentCalls)
	var handling sync.WaitGroup
	stopPolling := periodic.Every(callPollInterval, func() {
		if len(running) == cap(running) {
			return
		}
		items, _ := m.popItems(ctx, formatCallList(m.name), cap(running)-len(running)) // The heartbeat reports a failing store.
		for _, item := range items {
			running <- struct{}{}
			handling.Go(func() {
				m.handleCall(ctx, handlers, []byte(item))
				<-running
			})
		}
	})
	return func() {
		cancel()
		stopPolling()
		handling.Wait()
	}
}

func (m *Member) handleCall(ctx context.Context, handlers map[Method]Handler, item []byte) {
	r := field.NewReader(item)
	callID := r.Text()
	method := Method(r.Text())
	request := r.Bytes()
	var result []byte
	err := fmt.Errorf("it does not support %s calls", method)
	if handler := handlers[method]; handler != nil {
		handlerCtx, cancel := context.WithTimeout(ctx, maxCallDuration)
		defer cancel()
		result, err = handler(handlerCtx, request)
	}
	reply := append([]byte{tagResult}, result...)
	if err != nil {
		reply = append([]byte{tagError}, err.Error()...)
	}
	_ = m.pushItem(ctx, formatReplyList(callID), reply) // If it fails, the caller reports a missing reply.
}
