//go:build unix

package train_test

import (
	"bytes"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/train"
)

// A limit on the size of files makes writes fail half way, as a full disk does.
func TestAFullDiskKeepsWhatWasStored(t *testing.T) {
	if os.Getenv("COPPICE_TEST_ALONE") == "" { // the limit would also hit the log of go test
		alone := exec.Command(Must(os.Executable()), "-test.run", t.Name())
		alone.Env = append(os.Environ(), "COPPICE_TEST_ALONE=1")
		if output, err := alone.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		return
	}
	dir := t.TempDir()
	config, model := train.Config{Epochs: 1, Checkpoint: filepath.Join(dir, "checkpoint"), Resume: true}, filepath.Join(dir, "model")
	OK(t, os.WriteFile(model, fit(t, 0.3, config), 0o644))
	stored := func() []byte { return append(Must(os.ReadFile(config.Checkpoint)), Must(os.ReadFile(model))...) }
	before := stored()

	var limit syscall.Rlimit
	OK(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	signal.Ignore(syscall.SIGXFSZ)
	OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 20_000, Max: limit.Max}))
	config.Epochs = 3
	_, fitErr := train.Fit(t.Context(), newNet(0.3), blobs(420), config)
	saveErr := newNet(1).Save(model)
	OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	Fails(t, fitErr, "checkpoint", "too large")
	Fails(t, saveErr, "model", "too large")
	if !bytes.Equal(stored(), before) || len(Must(os.ReadDir(dir))) != 2 {
		t.Error("a stored file has changed, or a half-written one is left")
	}
}
