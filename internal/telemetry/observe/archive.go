package observe

// Archive is the size and the reach of the archive.
type Archive struct {
	Bytes     int64 `json:"bytes"`
	ByteLimit int64 `json:"byte_limit"`
	// ReachSeconds is the age of the oldest archived drop, or 0 if there is none.
	ReachSeconds  float64 `json:"reach_seconds"`
	MaxAgeSeconds float64 `json:"max_age_seconds"`
}

// SkipReason says why dropped records were not archived.
type SkipReason string

// The values of SkipReason.
const (
	SkippedSlowDisk   SkipReason = "slow_disk"
	SkippedWriteError SkipReason = "write_error"
)

// RestoreCause says why records were restored.
type RestoreCause string

// The values of RestoreCause.
const (
	RestoreAutomatic RestoreCause = "automatic"
	RestoreRequested RestoreCause = "requested"
)
