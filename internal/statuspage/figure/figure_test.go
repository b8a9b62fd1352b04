package figure

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNumber_KeepsThreeSignificantDigitsOrAllIntegerDigits(t *testing.T) {
	for value, expected := range map[float64]string{0: "0", 0.0002: "<0.001", 0.12345: "0.123", 99.96: "100", 1234567.8: "1,234,568"} {
		assert.Equal(t, expected, Number(value))
	}
}

func TestPercent_ReturnsDashForZeroWhole(t *testing.T) {
	assert.Equal(t, []string{"12.5%", "-"}, []string{Percent(1, 8), Percent(0, 0)})
}

func TestDuration_UsesAtMostTwoUnits(t *testing.T) {
	for d, expected := range map[time.Duration]string{
		0: "0 s", 50 * time.Millisecond: "0.05 s", 80400 * time.Millisecond: "80 s",
		125 * time.Second: "2 min 5 s", 61 * time.Minute: "1 h 1 min", 50 * time.Hour: "2 d 2 h",
	} {
		assert.Equal(t, expected, Duration(d))
	}
}

func TestBytes_UsesLargestBinaryUnit(t *testing.T) {
	for size, expected := range map[int64]string{0: "0 B", 1023: "1,023 B", 1536: "1.5 KiB", 5 << 30: "5 GiB", 1 << 51: "2,048 TiB"} {
		assert.Equal(t, expected, Bytes(size))
	}
}

func TestVolume_UsesDecimalUnitsForBytes(t *testing.T) {
	for size, expected := range map[float64]string{0: "0 B", 999: "999 B", 1000: "1 kB", 2e12: "2 TB", 1 << 40: "1.1 TB"} {
		assert.Equal(t, expected, Volume("bytes", size))
	}
	assert.Equal(t, "1,234,568 spans", Volume("spans", 1234567.8))
}
