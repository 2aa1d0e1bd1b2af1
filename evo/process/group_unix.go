//go:build unix

package process

import (
	"os"
	"os/exec"
	"syscall"
)

// detach gives a child a process group of its own, so that Ctrl-C reaches only the parent, which can then save its work.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// killAll kills a child, and the processes that it has started.
func killAll(p *os.Process) {
	_, _ = syscall.Kill(-p.Pid, syscall.SIGKILL), p.Kill() // they may be gone already
}
