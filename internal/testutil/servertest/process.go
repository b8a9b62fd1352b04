// Package servertest runs servers as child processes, for tests: any program, and
// Valkey or Redis in particular.
package servertest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// waitTimeout limits each wait for a process, so that a hung process causes an error.
const waitTimeout = time.Minute

// Process is a server running as a child process.
type Process struct {
	name    string
	cmd     *exec.Cmd
	log     syncBuffer
	exited  chan struct{}
	exitErr error // set before exited is closed
}

// StartProcess runs cmd and returns once its output contains readyText.
func StartProcess(cmd *exec.Cmd, readyText string) (*Process, error) {
	return startNamedProcess(cmd.Path, cmd, readyText)
}

// startNamedProcess uses the base name of path in errors.
func startNamedProcess(path string, cmd *exec.Cmd, readyText string) (*Process, error) {
	p := &Process{name: filepath.Base(path), cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout = &p.log
	cmd.Stderr = &p.log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	if err := p.WaitForLog(readyText, 1); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// Log returns the combined stdout and stderr of the process.
func (p *Process) Log() string { return p.log.String() }

// WaitForLog returns once text has been printed count times.
func (p *Process) WaitForLog(text string, count int) error {
	return p.waitUntil(fmt.Sprintf("print %q", text), func() bool { return strings.Count(p.Log(), text) >= count })
}

// waitUntil polls condition. action describes it in an error.
func (p *Process) waitUntil(action string, condition func() bool) error {
	timeout := time.After(waitTimeout)
	for !condition() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-timeout:
			return p.wrapError(fmt.Errorf("did not %s within %s", action, waitTimeout))
		case <-p.exited:
			if !condition() {
				return p.wrapError(fmt.Errorf("exited (%s) and did not %s", p.cmd.ProcessState, action))
			}
		}
	}
	return nil
}

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill sends SIGKILL and waits for the process to exit. It does nothing if the process has already exited.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has exited.
	<-p.exited
}

// Stop sends SIGTERM, and returns an error if the process fails or does not exit within waitTimeout.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		p.Kill()
		return p.wrapError(fmt.Errorf("did not stop within %s", waitTimeout))
	}
	if p.exitErr != nil {
		return p.wrapError(p.exitErr)
	}
	return nil
}

func (p *Process) wrapError(cause error) error {
	return fmt.Errorf("%s: %w; its log:\n%s", p.name, cause, p.Log())
}

// Pid returns the process's ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

type syncBuffer struct {
	mu  sync.Mutex // guards buf
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
