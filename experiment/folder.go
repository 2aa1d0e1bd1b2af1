package experiment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice-ml/coppice/internal/files"
)

// The files of a run folder.
const (
	SpecFile       = "run.json"
	CheckpointFile = "checkpoint.safetensors"
	ModelFile      = "model.safetensors"
	ResultFile     = "result.json"
	CurveFile      = "learning-curve.png"
	lockFile       = ".lock"
)

// runFiles are the patterns of all that a run may write, and so may replace.
var runFiles = slices.Concat([]string{CheckpointFile, ModelFile, ResultFile, CurveFile, "epoch-*.safetensors"}, studyFiles, []string{SpecFile})

// EpochFile returns the name of the model after some epochs. That of epoch 0, before
// any training or pruning, is always kept.
func EpochFile(epoch int) string { return fmt.Sprintf("epoch-%d.safetensors", epoch) }

// A Folder says where a run is kept, and what to do if one is there already.
type Folder struct {
	// Dir is made if need be. By default it is a new folder under "runs".
	Dir string
	// Resume continues the run in Dir. Only its length, and an evolution's NoEssential, may differ from the first time.
	Resume bool
	// Overwrite replaces the run in Dir. Other files in it stay.
	Overwrite bool
}

// A record is the content of a SpecFile.
type record struct {
	Version int             `json:"version"`
	Command string          `json:"command"`
	Spec    json.RawMessage `json:"spec"`
}

const recordVersion = 1

// ReadSpec returns the spec of the training run in a folder.
func ReadSpec(dir string) (s Spec, err error) {
	err = readSpec(dir, "train", &s)
	return s, err
}

func readSpec(dir, command string, spec any) error {
	path := filepath.Join(dir, SpecFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no run: it has no %s", dir, SpecFile)
	} else if err != nil {
		return err
	}
	var r record
	if err = json.Unmarshal(content, &r); err == nil && (r.Version != recordVersion || r.Command != command) {
		err = fmt.Errorf("it is version %d of a run of %q, want version %d of a run of %q", r.Version, r.Command, recordVersion, command)
	}
	if err == nil {
		err = json.Unmarshal(r.Spec, spec)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// An openFolder is a run folder that this process has locked.
type openFolder struct {
	dir  string
	lock *flock.Flock
}

func (f openFolder) path(name string) string { return filepath.Join(f.dir, name) }

// close releases the lock, as the end of the process would.
func (f openFolder) close() { _ = f.lock.Close() }

// open prepares the folder for a run with the given spec, of which only the
// fields named free may differ on resuming. A default name starts with label.
func (f Folder) open(command, label string, spec any, free ...string) (openFolder, error) {
	if f.Resume && (f.Overwrite || f.Dir == "") {
		return openFolder{}, invalid(errors.New("--resume needs --out, and excludes --overwrite"))
	}
	dir, err := f.make(label)
	if err != nil {
		return openFolder{}, err
	}
	open := openFolder{dir, flock.New(filepath.Join(dir, lockFile))}
	if locked, err := open.lock.TryLock(); err != nil {
		return openFolder{}, err
	} else if !locked {
		return openFolder{}, fmt.Errorf("%s is in use by another run", dir)
	}
	if f.Resume {
		err = sameSpec(dir, command, spec, free)
	} else if err = open.clear(f.Overwrite); err == nil {
		err = open.writeSpec(command, spec)
	}
	if err != nil {
		open.close()
		return openFolder{}, err
	}
	for _, name := range open.find(".tmp-", "*") {
		_ = os.Remove(open.path(name)) // half written by a killed process, and harmless if it stays
	}
	return open, nil
}

func (f openFolder) writeSpec(command string, spec any) error {
	text, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return files.ReplaceJSON(f.path(SpecFile), record{recordVersion, command, text})
}

func (f Folder) make(label string) (string, error) {
	if f.Dir != "" {
		return f.Dir, os.MkdirAll(f.Dir, 0o755)
	}
	if err := os.MkdirAll("runs", 0o755); err != nil {
		return "", err
	}
	base := filepath.Join("runs", label+time.Now().Format("-20060102-150405"))
	for i, dir := 2, base; ; i, dir = i+1, fmt.Sprintf("%s-%d", base, i) {
		if err := os.Mkdir(dir, 0o755); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// find returns the names of the folder's run files, with a prefix and a suffix added to each pattern.
func (f openFolder) find(prefix, suffix string) (names []string) {
	for _, pattern := range runFiles {
		found, _ := fs.Glob(os.DirFS(f.dir), prefix+pattern+suffix) // the patterns are well formed
		names = append(names, found...)
	}
	return names
}

func (f openFolder) clear(overwrite bool) error {
	names := f.find("", "")
	if len(names) > 0 && !overwrite {
		return fmt.Errorf("%s already holds %s: continue with --resume, replace it with --overwrite, or choose another --out", f.dir, names[0])
	}
	return f.remove(names...)
}

// remove deletes those of some files that exist.
func (f openFolder) remove(names ...string) error {
	for _, name := range names {
		if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func sameSpec(dir, command string, spec any, free []string) error {
	var was, is map[string]json.RawMessage
	text, err := json.Marshal(spec)
	if err := errors.Join(err, readSpec(dir, command, &was), json.Unmarshal(text, &is)); err != nil {
		return err
	}
	show := func(value json.RawMessage) string {
		if value == nil {
			return "the default"
		}
		return string(value)
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(is)), slices.Sorted(maps.Keys(was))) {
		if !slices.Contains(free, key) && show(was[key]) != show(is[key]) {
			return invalid(fmt.Errorf("--%s is %s, want %s as in the run in %s", key, show(is[key]), show(was[key]), dir))
		}
	}
	return nil
}
