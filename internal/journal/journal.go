package journal

import (
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/decision"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/tenant"
)

// Settings configures a Journal.
type Settings struct {
	// Extension is the type of the storage extension that provides Client.
	Extension component.Type
	Client    storage.Client
	Tenants   tenant.Policy
	// SampledCacheSize and NonSampledCacheSize are the sizes of the two decision caches.
	SampledCacheSize, NonSampledCacheSize int
	// OnWrite is called with the result of each write. It must not call the Journal.
	OnWrite func(error)
}

// Journal stages changes to the buffer, and writes them to storage. It is safe for concurrent use.
type Journal struct {
	settings Settings
	// wake requests a commit from the writer goroutine, and closing requests the last one.
	// stopped receives the errors of that commit and of closing the client.
	wake, closing chan struct{}
	stopped       chan error
	// random is used only by the writer goroutine.
	random *rand.Rand

	mu        sync.Mutex // guards all fields below
	slots     slotTable
	blocks    map[*block.Block]storedBlock
	batches   map[*block.ExportBatch]handle
	decisions decisionLog
	// nextCommit will write the changes that are staged now.
	nextCommit *commit
	// writeErr is the error of the last commit, or errWriteTimeout if the commit in progress has timed out.
	writeErr error
	// refusalErr is the error of the last commit that refused blocks. Admit returns it until refuseUntil.
	refusalErr  error
	refuseUntil time.Time
	closed      bool
}

type storedBlock struct {
	handle
	progress *storedProgress
}

type storedProgress struct {
	handle
	// referenceCount is the number of blocks for which this is the latest progress record.
	referenceCount int
}

func (j *Journal) withLock(action func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	action()
}

// Admit writes the blocks of an incoming request. No other goroutine may use blocks yet. After an error
// they are not stored: if a write that timed out completes later, the next commit deletes them.
func (j *Journal) Admit(blocks []*block.Block) error {
	pending, err := j.stageAdmission(blocks)
	if err != nil {
		return err
	}
	err = j.waitForCommit(pending)
	if err != nil {
		j.withLock(func() { j.rollBackBlocks(blocks) })
	}
	return err
}

// stageAdmission stages blocks and returns the commit that will write them, unless writes are failing.
func (j *Journal) stageAdmission(blocks []*block.Block) (*commit, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.writeErr != nil {
		return nil, j.writeErr
	}
	if time.Now().Before(j.refuseUntil) {
		return nil, j.refusalErr
	}
	for _, b := range blocks {
		j.putBlock(b, deferrable)
	}
	j.nextCommit.admittedBlocks = append(j.nextCommit.admittedBlocks, blocks...)
	return j.nextCommit, nil
}

// rollBackBlocks stages the deletion of blocks whose request is refused.
func (j *Journal) rollBackBlocks(blocks []*block.Block) {
	for _, b := range blocks {
		j.removeBlock(b, independent)
	}
	j.wakeWriter()
}

// Cycle has the changes of one decision cycle.
type Cycle struct {
	// Decisions replace any earlier ones for the same traces.
	Decisions iter.Seq[decision.Entry]
	// Changed has the blocks with newly released segments, and Rewritten those that were compacted.
	Changed, Rewritten []*block.Block
	Batches            []*block.ExportBatch
}

// StageCycle stages all changes of cycle atomically.
func (j *Journal) StageCycle(cycle Cycle) {
	j.withLock(func() {
		if cycle.Decisions != nil {
			j.decisions.stageEntries(slices.Collect(cycle.Decisions))
		}
		j.putProgress(cycle.Changed)
		for _, b := range cycle.Rewritten {
			// Compaction preserves segment indexes, so the block's progress record is valid before and after it.
			j.slots.rewriteRecord(j.blocks[b].handle, j.encodeBlockFrame(b))
		}
		for _, batch := range cycle.Batches {
			j.putBatch(batch)
		}
	})
}

// ReplaceBatches atomically stages the deletion of removed and the insertion of added,
// which has the records of removed that are still undelivered.
func (j *Journal) ReplaceBatches(removed, added []*block.ExportBatch) {
	class := transactional
	if len(added) == 0 {
		class = independent
	}
	j.withLock(func() {
		for _, batch := range removed {
			j.removeBatch(batch, class)
		}
		for _, batch := range added {
			j.putBatch(batch)
		}
	})
}

// IsDurable reports that all undelivered records survive a restart. That is true even while writes fail,
// since a block is deleted only in the same write that stores its export batches.
func (*Journal) IsDurable() bool { return true }

func newOriginFrame(origin block.Origin, bodySize int) []byte {
	frame := protowire.AppendVarint(newFrame(bodySize+origin.Tenant.Size()+32), uint64(origin.Stream))
	return protowire.AppendString(frame, origin.Tenant.Stored())
}

func (j *Journal) encodeBlockFrame(b *block.Block) []byte {
	return b.AppendStored(newOriginFrame(b.Origin, b.StoredSize()))
}

func (j *Journal) putBlock(b *block.Block, class writeClass) {
	j.blocks[b] = storedBlock{handle: j.slots.putRecord(kindBlock, j.encodeBlockFrame(b), class)}
}

func (j *Journal) removeBlock(b *block.Block, class writeClass) {
	if stored, ok := j.blocks[b]; ok {
		j.slots.deleteRecord(stored.handle, class)
		j.releaseProgress(stored.progress)
		delete(j.blocks, b)
	}
}

// putProgress stages one progress record for the changed blocks, and deletes the blocks that are fully released.
func (j *Journal) putProgress(changed []*block.Block) {
	progress := &storedProgress{}
	frame := newFrame(0)
	for _, b := range changed {
		if b.IsReleased() {
			j.removeBlock(b, transactional)
			continue
		}
		stored := j.blocks[b]
		j.releaseProgress(stored.progress)
		j.blocks[b] = storedBlock{handle: stored.handle, progress: progress}
		progress.referenceCount++
		frame = protowire.AppendBytes(protowire.AppendVarint(frame, stored.sequence), b.ReleasedSegments())
	}
	if progress.referenceCount > 0 {
		progress.handle = j.slots.putRecord(kindProgress, frame, transactional)
	}
}

// releaseProgress removes one reference to progress, which may be nil, and deletes the record with its last reference.
func (j *Journal) releaseProgress(progress *storedProgress) {
	if progress == nil {
		return
	}
	progress.referenceCount--
	if progress.referenceCount == 0 {
		j.slots.deleteRecord(progress.handle, transactional)
	}
}

func (j *Journal) putBatch(batch *block.ExportBatch) {
	frame := batch.AppendStored(newOriginFrame(batch.Origin, batch.StoredSize()))
	j.batches[batch] = j.slots.putRecord(kindBatch, frame, transactional)
}

func (j *Journal) removeBatch(batch *block.ExportBatch, class writeClass) {
	if h, ok := j.batches[batch]; ok {
		j.slots.deleteRecord(h, class)
		delete(j.batches, batch)
	}
}
