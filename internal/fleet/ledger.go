package fleet

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"time"

	"github.com/valkey-io/valkey-go"
)

// ledgerTTL outlasts every counter of the ledger.
const ledgerTTL = 33 * 24 * time.Hour

// swapLedgerScript is a compare-and-swap. ARGV: the SHA-1 of the expected value, the new value, its TTL in milliseconds.
var swapLedgerScript = newScript(`if redis.sha1hex(redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1`)

func (s *Store) formatLedgerKey() string { return s.keyPrefix + "budget" }

// LoadLedger and SwapLedger implement ledger.SharedStore.
func (m *Member) LoadLedger(ctx context.Context) (data []byte, _ error) {
	err := m.withStore(ctx, func(ctx context.Context, s *Store) (err error) {
		data, err = s.client.Do(ctx, s.client.B().Get().Key(s.formatLedgerKey()).Build()).AsBytes()
		if valkey.IsValkeyNil(err) {
			return nil
		}
		return err
	})
	return data, err
}

func (m *Member) SwapLedger(ctx context.Context, previous, next []byte) (swapped bool, _ error) {
	digest := sha1.Sum(previous)
	err := m.withStore(ctx, func(ctx context.Context, s *Store) error {
		replies, err := s.runScript(ctx, swapLedgerScript, []valkey.LuaExec{{
			Keys: []string{s.formatLedgerKey()},
			Args: []string{hex.EncodeToString(digest[:]), string(next), formatMillis(ledgerTTL)},
		}})
		if err != nil {
			return err
		}
		swapped, err = replies[0].AsBool()
		return err
	})
	return swapped, err
}
