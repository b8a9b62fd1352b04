package servertest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
)

// CollectorReadyText is logged by a Collector after each start and reload.
const CollectorReadyText = "Everything is ready"

var ignoredSignalsPattern = regexp.MustCompile(`SigIgn:\s+([0-9a-f]+)`)

// StartCollectorProcess is StartProcess for a Collector. On Linux, it also waits for the signal handlers. The Collector
// installs them after it has logged that it is ready, and until then SIGHUP or SIGTERM would end it without a shutdown.
//
// A Go program that starts with SIGINT ignored leaves it so until it calls signal.Notify, and /proc shows that change. The
// Collector registers SIGHUP first, and then SIGINT and SIGTERM in one call.
func StartCollectorProcess(cmd *exec.Cmd) (*Process, error) {
	if runtime.GOOS != "linux" {
		return StartProcess(cmd, CollectorReadyText)
	}
	path := cmd.Path
	cmd.Args = append([]string{"sh", "-c", `trap '' INT; exec "$0" "$@"`, path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
	p, err := startNamedProcess(path, cmd, CollectorReadyText)
	if err != nil {
		return nil, err
	}
	if err := p.waitUntil("handle signals", p.handlesInterrupt); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// handlesInterrupt is false if /proc cannot be read, as after the process has exited.
func (p *Process) handlesInterrupt() bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	match := ignoredSignalsPattern.FindSubmatch(status)
	if match == nil {
		return false
	}
	ignored, err := strconv.ParseUint(string(match[1]), 16, 64)
	return err == nil && ignored&(1<<(syscall.SIGINT-1)) == 0
}
