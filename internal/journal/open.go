package journal

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/field"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
)

// Contents has the records that a previous run stored.
type Contents struct {
	// Decisions are oldest first. A trace can have several, and the last one applies.
	Decisions []decision.Entry
	Batches   []*block.ExportBatch
	// CorruptCount counts the records that could not be decoded. They are deleted.
	CorruptCount int

	journal  *Journal
	blocks   []record
	progress []handle
	// releasedSegments has the latest bitmap of each block, by the block's sequence number.
	releasedSegments map[uint64][]byte
}

// Open reads a store without changing its records. On success, the Journal owns settings.Client until Close.
func Open(ctx context.Context, settings Settings) (*Journal, *Contents, error) {
	storeLease, err := acquireLease(ctx, settings.Extension, settings.Client)
	if err != nil {
		return nil, nil, err
	}
	j := &Journal{
		settings:   settings,
		wake:       make(chan struct{}, 1),
		closing:    make(chan struct{}),
		stopped:    make(chan error, 1),
		random:     rand.New(rand.NewPCG(0, 0)),
		blocks:     map[*block.Block]storedBlock{},
		batches:    map[*block.ExportBatch]handle{},
		nextCommit: newCommit(),
	}
	j.decisions = newDecisionLog(&j.slots, settings)
	records, corruptCount, err := j.slots.loadRecords(ctx, settings.Client)
	// If ctx has ended, the caller no longer waits for the result, and would never close the Journal.
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, nil, err
	}
	c := &Contents{CorruptCount: corruptCount, journal: j, releasedSegments: map[uint64][]byte{}}
	for _, r := range records {
		if err := c.readRecord(r); err != nil {
			c.CorruptCount++
			j.slots.deleteRecord(r.handle, deferrable)
		}
	}
	j.decisions.evictExcess()
	go j.runWriter(storeLease)
	return j, c, nil
}

func (c *Contents) readRecord(r record) error {
	switch r.kind {
	case kindBlock:
		c.blocks = append(c.blocks, r)
		return nil
	case kindProgress:
		return c.readProgress(r)
	case kindDecisions:
		return c.readDecisions(r)
	case kindBatch:
		return c.readBatch(r)
	default:
		return field.ErrMalformed
	}
}

func (c *Contents) readProgress(r record) error {
	body := field.NewReader(r.body)
	for body.More() {
		sequence := body.Uint(math.MaxUint64)
		c.releasedSegments[sequence] = body.Bytes()
	}
	if body.Err() == nil {
		c.progress = append(c.progress, r.handle)
	}
	return body.Err()
}

func (c *Contents) readDecisions(r record) error {
	unpacked, err := wire.Packed(r.body).Unpack(nil)
	var entries []decision.Entry
	body := field.NewReader(unpacked)
	for body.More() {
		entries = append(entries, readEntry(body, r.version))
	}
	if err != nil || body.Err() != nil || len(entries) == 0 {
		return field.ErrMalformed
	}
	c.Decisions = append(c.Decisions, entries...)
	c.journal.decisions.restoreRecord(r.handle, entries)
	return nil
}

// readEntry reads a decision. Version 1 stores only the outcome, and later versions a length-prefixed entry.
func readEntry(body *field.Reader, version uint8) decision.Entry {
	if version == 1 {
		return decision.ReadOutcome(body)
	}
	entry, err := decision.DecodeEntry(body.Bytes())
	if err != nil {
		body.Fail()
	}
	return entry
}

func (c *Contents) readBatch(r record) error {
	body := field.NewReader(r.body)
	origin := c.readOrigin(body)
	recordCount := int(body.Uint(math.MaxInt32))
	batch := block.NewExportBatch(origin, body.Bytes(), recordCount)
	if body.Err() == nil {
		c.Batches = append(c.Batches, batch)
		c.journal.batches[batch] = r.handle
	}
	return body.Err()
}

func (c *Contents) readOrigin(body *field.Reader) block.Origin {
	stream := uint8(body.Uint(math.MaxUint8))
	restored, err := c.journal.settings.Tenants.Restore(body.Bytes())
	if err != nil {
		body.Fail()
	}
	return block.Origin{Stream: stream, Tenant: restored}
}
