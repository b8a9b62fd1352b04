package replay

import (
	"fmt"
	"math"
	"slices"
	"time"

	adaptive "github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/block/wire"
	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/statuspage/figure"
)

const (
	// archiveBlockBytes is the uncompressed size of the blocks that the archive stores.
	archiveBlockBytes = 64 << 10
	// The size of a trace's entry and index key, and what each request with spans of the trace adds to that.
	archiveBytesPerTrace = 36
	archiveBytesPerPart  = 7
)

// ArchiveEstimate is the growth and the reach of an archive under the recorded traffic.
type ArchiveEstimate struct {
	BytesPerSecond float64 `json:"bytes_per_second"`
	// MaxSizeMiB is 0 if no archive is configured. ReachSeconds is then for the default settings.
	MaxSizeMiB   int64   `json:"max_size_mib,omitempty"`
	ReachSeconds float64 `json:"reach_seconds"`
}

// archiveEstimator assumes that every block has a dropped trace, and so is archived.
type archiveEstimator struct {
	config       adaptive.ArchiveConfig
	isConfigured bool
	bytes        int64
}

func newArchiveEstimator(cfg *adaptive.Config) archiveEstimator {
	setting := cfg.Archive
	return archiveEstimator{isConfigured: setting.HasValue(), config: *setting.GetOrInsertDefault()}
}

func (e *archiveEstimator) addPayload(payload []byte) {
	for block := range slices.Chunk(payload, archiveBlockBytes) {
		e.bytes += int64(len(wire.Pack(block)))
	}
}

func (e *archiveEstimator) buildEstimate(duration time.Duration) ArchiveEstimate {
	estimate := ArchiveEstimate{BytesPerSecond: float64(e.bytes) / max(duration, time.Second).Seconds()}
	estimate.ReachSeconds = min(float64(int64(e.config.MaxSizeMiB)<<20)/estimate.BytesPerSecond, e.config.MaxAge.Seconds())
	if e.isConfigured {
		estimate.MaxSizeMiB = int64(e.config.MaxSizeMiB)
	}
	return estimate
}

// Summary states the archive's growth and reach.
func (e ArchiveEstimate) Summary() string {
	subject := "With the default limits, an archive would reach"
	if e.MaxSizeMiB > 0 {
		subject = "The archive of " + figure.Count(e.MaxSizeMiB) + " MiB reaches"
	}
	reach := formatSeconds(math.Round(e.ReachSeconds))
	return fmt.Sprintf("%s back about %s, at %s an hour.", subject, reach, figure.Bytes(3600*e.BytesPerSecond))
}
