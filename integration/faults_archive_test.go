package integration

import (
	"os"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// A job starts every jobIntervalSteps, and fails jobDurationSteps later, which is after its decision.
	jobIntervalSteps = 20
	jobDurationSteps = 400
)

// advanceJobs starts and fails jobs. Their randomness is 0, so their first records are dropped.
func (r *faultRun) advanceJobs(step int) {
	if !r.Archive || r.Ceiling || step%jobIntervalSteps != 0 {
		return
	}
	sdk := r.sdks[0]
	if time.Duration(step+jobDurationSteps)*stepDuration < trafficDuration {
		job := &sentTrace{tenant: sdk.tenant, id: [16]byte{0xfd, byte(len(r.jobs))}}
		r.jobs = append(r.jobs, job)
		sdk.spans = append(sdk.spans, r.backend.registerRecord(&sentRecord{trace: job, isRoot: true}))
		if r.Logs {
			sdk.logs = append(sdk.logs, r.backend.registerRecord(&sentRecord{trace: job, isLog: true}))
		}
	}
	if step >= jobDurationSteps {
		job := r.jobs[(step-jobDurationSteps)/jobIntervalSteps]
		sdk.spans = append(sdk.spans, r.backend.registerRecord(&sentRecord{trace: job, failed: true}))
	}
}

// switchToArchiveCopy makes the next processor start from the archive's files as they are now, as after a kill.
func (r *faultRun) switchToArchiveCopy() {
	copied := r.t.TempDir()
	require.NoError(r.t, os.CopyFS(copied, os.DirFS(r.archiveDirectory)))
	r.archiveDirectory = copied
}

// assertJobs checks that each job is complete. assertRecords checks for duplicates and tenants.
func (r *faultRun) assertJobs() {
	missingCount := 0
	restoredCount := 0
	for _, job := range r.jobs {
		for _, record := range job.records {
			if len(record.copies) == 0 {
				missingCount++
			} else if record.copies[0].isRestored {
				restoredCount++
			}
		}
	}
	r.t.Logf("%d jobs, and %d of their spans restored", len(r.jobs), restoredCount)
	assert.Zero(r.t, missingCount, "records of failed jobs that were not delivered")
	assert.Equal(r.t, len(r.jobs) > 0, restoredCount > 0)
}
