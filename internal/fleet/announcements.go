package fleet

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	// maxAnnouncements and announcementTTL bound the stream, and so how long a member can be down without missing a message.
	maxAnnouncements = 8192
	announcementTTL  = time.Hour
	// announcementsPerRead lets a member that starts read the whole stream within a few seconds.
	announcementsPerRead = 256
)

// announceScript appends to the stream, trims it and sets its TTL atomically.
var announceScript = newScript(`redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[1], '*', 'member', ARGV[3], 'message', ARGV[4])
return redis.call('PEXPIRE', KEYS[1], ARGV[2])`)

func (s *Store) formatAnnouncementsKey() string { return s.keyPrefix + "announcements" }

// Announce appends a message to the stream that all members read.
func (m *Member) Announce(ctx context.Context, message []byte) error {
	return m.withStore(ctx, func(ctx context.Context, s *Store) error {
		_, err := s.runScript(ctx, announceScript, []valkey.LuaExec{{
			Keys: []string{s.formatAnnouncementsKey()},
			Args: []string{strconv.Itoa(maxAnnouncements), formatMillis(announcementTTL), s.memberID.String(), string(message)},
		}})
		return err
	})
}

// ReadAnnouncements returns the next messages of other members, beginning with the oldest that the store has.
// It must not be called concurrently.
func (m *Member) ReadAnnouncements(ctx context.Context) (messages [][]byte, _ error) {
	err := m.withStore(ctx, func(ctx context.Context, s *Store) error {
		start := "(" + cmp.Or(m.lastAnnouncementID, "0")
		command := s.client.B().Xrange().Key(s.formatAnnouncementsKey()).Start(start).End("+").Count(announcementsPerRead).Build()
		entries, err := s.client.Do(ctx, command).AsXRange()
		for _, entry := range entries {
			m.lastAnnouncementID = entry.ID
			if entry.FieldValues["member"] != s.memberID.String() {
				messages = append(messages, []byte(entry.FieldValues["message"]))
			}
		}
		return err
	})
	return messages, err
}
