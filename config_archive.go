package adaptivetailsamplingprocessor

import (
	"fmt"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/internal/validation"
)

// maxArchiveMiB detects a size that was given in bytes.
const maxArchiveMiB = 1 << 24

// ArchiveConfig keeps dropped records on disk, so that they can be restored.
type ArchiveConfig struct {
	Directory  string        `mapstructure:"directory"`
	MaxSizeMiB int           `mapstructure:"max_size_mib"`
	MaxAge     time.Duration `mapstructure:"max_age"`

	_ struct{} // Prevents unkeyed literals.
}

func newDefaultArchiveConfig() ArchiveConfig {
	return ArchiveConfig{MaxSizeMiB: 4096, MaxAge: 24 * time.Hour}
}

func (c *Config) validateArchive(v *validation.Errors) {
	archive := c.Archive.Get()
	if archive == nil {
		return
	}
	v.Check(archive.Directory != "", "archive.directory", "empty", "a directory such as /var/lib/otelcol/archive, or remove archive")
	v.Check(archive.MaxSizeMiB > 0 && archive.MaxSizeMiB <= maxArchiveMiB, "archive.max_size_mib", archive.MaxSizeMiB,
		fmt.Sprintf("a number of MiB from 1 to %d", maxArchiveMiB))
	v.Check(archive.MaxAge >= time.Second && archive.MaxAge <= maxWait, "archive.max_age", archive.MaxAge,
		"a duration from 1s to a year, with its unit, such as 24h")
}
