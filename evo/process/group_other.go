//go:build !unix

package process

import (
	"os"
	"os/exec"
)

func detach(*exec.Cmd) {}

func killAll(p *os.Process) { _ = p.Kill() } // it may be gone already
