package main

import (
	"fmt"
	"io"
	"time"

	"github.com/adaptivetailsamplingprocessor/adaptivetailsamplingprocessor/cmd/tailsample/report"
)

// progressReporter prints how much input was read. It overwrites one line on a terminal, and otherwise appends lines. A
// replay that is shorter than one update interval prints nothing.
type progressReporter struct {
	out        io.Writer
	isTerminal bool
	// totalBytes is the size of the input, or 0 if it is unknown.
	totalBytes int64
	lastUpdate time.Time
	// lineWidth is the length of the longest line that was printed on the terminal.
	lineWidth int
}

func (p *progressReporter) printProgress(bytesRead, spanCount int64) {
	line := fmt.Sprintf("Read %s spans, %s", report.Count(spanCount), report.Bytes(bytesRead))
	if p.totalBytes > 0 {
		line += fmt.Sprintf(" (%s)", report.Percent(bytesRead, p.totalBytes))
	}
	p.printLine(line)
}

// printLine prints line, unless the last update is too recent.
func (p *progressReporter) printLine(line string) {
	interval := 10 * time.Second
	if p.isTerminal {
		interval = 500 * time.Millisecond
	}
	if time.Since(p.lastUpdate) < interval {
		return
	}
	p.lastUpdate = time.Now()
	if p.isTerminal {
		p.lineWidth = max(p.lineWidth, len(line))
		fmt.Fprintf(p.out, "\r%-*s", p.lineWidth, line)
	} else {
		fmt.Fprintln(p.out, line)
	}
}

func (p *progressReporter) clearLine() {
	if p.lineWidth > 0 {
		fmt.Fprintf(p.out, "\r%*s\r", p.lineWidth, "")
	}
}
