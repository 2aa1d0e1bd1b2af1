//go:build unix

package cli_test

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

// interrupt starts a command, and signals it a moment after its first line of progress.
func interrupt(t *testing.T, line string, signal os.Signal, delay time.Duration, meanwhile func()) (status int) {
	cmd := exec.Command(Must(os.Executable()), strings.Fields(line)...)
	cmd.Env = append(os.Environ(), "COPPICE_TEST_AS_COMMAND=1")
	lines := bufio.NewScanner(Must(cmd.StderrPipe()))
	OK(t, cmd.Start())
	lines.Scan()
	meanwhile()
	time.AfterFunc(delay, func() { _ = cmd.Process.Signal(signal) })
	for lines.Scan() {
	}
	Fails(t, cmd.Wait())
	return cmd.ProcessState.ExitCode()
}

func TestSignalsLoseNothing(t *testing.T) {
	workspace(t)
	const endless = "train --data data --model mlp-20 --out broken --epochs 1000000"
	for i, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM, os.Kill, os.Kill, os.Kill, os.Kill} {
		line := endless
		if i > 0 {
			line += " --resume"
		}
		status := interrupt(t, line, signal, time.Duration(i)*3*time.Millisecond, func() { refused(t, endless+" --resume", 1, "in use") })
		if signal != os.Kill && status != 1 {
			t.Errorf("%v gave status %d, want 1", signal, status)
		}
		result(t, "inspect broken/checkpoint.safetensors")
	}
	// The refusal of too few epochs says how far the run has come.
	_, _, message := run(t, "train --out broken --resume --epochs 1")
	_, begun, _ := strings.Cut(message, "at least the ")
	epochs := " --epochs " + strings.Fields(begun)[0]
	result(t, "train --out broken --resume"+epochs)
	result(t, "train --data data --model mlp-20 --out whole"+epochs)
	sameFiles(t, "whole/model.safetensors", "broken/model.safetensors")
}
