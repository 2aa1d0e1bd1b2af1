//go:build unix

package cli_test

import (
	"bufio"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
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
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "epoch") {
	}
	meanwhile()
	time.AfterFunc(delay, func() { _ = cmd.Process.Signal(signal) })
	for lines.Scan() {
	}
	Fails(t, cmd.Wait())
	return cmd.ProcessState.ExitCode()
}

func TestSignalsLoseNothing(t *testing.T) {
	workspace(t)
	const endless = "train --data data --model mlp-20 --schedule constant --out broken --epochs 1000000"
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
	epochs := epochsBegun(t, "broken")
	result(t, "train --out broken --resume"+epochs)
	result(t, "train --data data --model mlp-20 --schedule constant --out whole"+epochs)
	sameFiles(t, "whole/model.safetensors", "broken/model.safetensors")
}

// The file is a pipe that never ends, so the command is in the middle of reading it.
func TestPredictEndsOnSIGTERM(t *testing.T) {
	withPumps(t)
	result(t, pumps+"--epochs 1 --out run")
	OK(t, syscall.Mkfifo("endless.csv", 0o600))
	cmd := asCommand("predict run endless.csv")
	OK(t, cmd.Start())
	pipe := Must(os.OpenFile("endless.csv", os.O_WRONLY, 0))
	defer pipe.Close()
	OK(t, cmd.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	Fails(t, cmd.Wait(), "terminated")
}

func TestAnUnfinishedRunIsNotMistakenForTheOneBeforeIt(t *testing.T) {
	workspace(t)
	const small = "train --data data --model mlp-20 --schedule constant --out run "
	for _, how := range []string{"--resume", "--overwrite --seed 2"} {
		for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
			OK(t, os.RemoveAll("run"))
			result(t, small+"--epochs 1")
			before := Must(os.ReadFile("run/model.safetensors"))
			interrupt(t, small+"--epochs 1000000 "+how, signal, 20*time.Millisecond, func() {})
			refused(t, "eval run", 1, "unfinished")
			if !bytes.Equal(Must(os.ReadFile("run/model.safetensors")), before) {
				t.Errorf("%s: the model is gone before its replacement exists", how)
			}
			finished := result(t, "train --out run --resume"+epochsBegun(t, "run"))
			if finished["epochs"] == 1.0 || finished["recipe"].(map[string]any)["seed"] != float64(1+strings.Count(how, "2")) {
				t.Errorf("%s: resuming gives another run, %v", how, finished["recipe"])
			}
			if scored := result(t, "eval run"); scored["test_loss"] != finished["test_loss"] {
				t.Errorf("%s: eval gives the loss %v, want %v", how, scored["test_loss"], finished["test_loss"])
			}
		}
	}
}

// epochsBegun returns the flag for the fewest epochs, and at least 2, that a run can end with.
func epochsBegun(t *testing.T, dir string) string {
	_, _, message := run(t, "train --resume --epochs 2 --out "+dir)
	if _, begun, refuses := strings.Cut(message, "at least the "); refuses {
		return " --epochs " + strings.Fields(begun)[0]
	}
	return " --epochs 2"
}

func TestNewFilesHonorTheUmask(t *testing.T) {
	workspace(t)
	defer syscall.Umask(syscall.Umask(0o007))
	result(t, "bench run --data data --model mlp --epochs 1 --seeds 1")
	OK(t, filepath.Walk("sweeps", func(path string, info fs.FileInfo, err error) error {
		if want := map[bool]fs.FileMode{true: 0o770, false: 0o660}[info.IsDir()]; info.Mode().Perm() != want {
			t.Errorf("%s has the mode %o, want %o", path, info.Mode().Perm(), want)
		}
		return err
	}))
}
