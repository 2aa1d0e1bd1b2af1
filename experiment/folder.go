package experiment

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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
	// stagingDir holds a run that is to replace the folder's, until it has its result.
	stagingDir = ".replacement"
)

// EpochFile returns the name of the model after some epochs. That of epoch 0, before
// any training or pruning, is always kept.
func EpochFile(epoch int) string { return fmt.Sprintf("epoch-%d.safetensors", epoch) }

// A Folder says where a run is kept, and what to do if one is there already.
type Folder struct {
	// Dir is made if need be. By default it is a new folder under "runs".
	Dir string
	// Resume continues the run in Dir with its stored recipe. Only its length may differ.
	Resume bool
	// Overwrite replaces the run in Dir, once the new one has finished. Other files stay.
	Overwrite bool
}

// An openFolder is a run folder that this process has locked.
type openFolder struct {
	dir    string
	work   string // where the run writes: dir, or its stagingDir
	lock   *flock.Flock
	record record
}

func (f *openFolder) path(name string) string { return filepath.Join(f.work, name) }
func (f *openFolder) staging() string         { return filepath.Join(f.dir, stagingDir) }

// close releases the lock, as the end of the process would.
func (f *openFolder) close() { _ = f.lock.Close() }

func lockFolder(dir string) (*openFolder, error) {
	f := &openFolder{dir: dir, work: dir, lock: flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(files.FileMode))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another run", dir)
	}
	if err := f.commit(); err != nil { // a process may have been killed in it
		f.close()
		return nil, err
	}
	return f, nil
}

// reopen locks the folder of a run that is to be resumed, and reads its recipe.
func (o Folder) reopen(command string, recipe any) (f *openFolder, err error) {
	if o.Overwrite || o.Dir == "" {
		return nil, invalid(errors.New("--resume needs --out, the folder of the run, and excludes --overwrite"))
	}
	if _, err := readRecord(o.Dir); err != nil { // so that no lock is left in some other folder
		return nil, err
	}
	if f, err = lockFolder(o.Dir); err != nil {
		return nil, err
	}
	if files.Exists(filepath.Join(f.staging(), SpecFile)) {
		f.work = f.staging()
	}
	if f.record, err = readRecord(f.work); err == nil {
		err = f.record.decode(f.dir, command, recipe)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	files.RemoveLeftovers(f.work, append(f.record.Files, SpecFile))
	return f, nil
}

// create locks the folder for a new run, and stores its record. A default name starts with label.
func (o Folder) create(label string, r record, recipe any) (*openFolder, error) {
	dir, err := o.make(label)
	if err != nil {
		return nil, err
	}
	f, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	f.record = r
	if err = f.makeRoom(o.Overwrite); err == nil {
		err = f.store(recipe)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (o Folder) make(label string) (string, error) {
	if o.Dir != "" {
		return o.Dir, os.MkdirAll(o.Dir, files.DirMode)
	}
	if err := os.MkdirAll("runs", files.DirMode); err != nil {
		return "", err
	}
	base := filepath.Join("runs", label+time.Now().Format("-20060102-150405"))
	for i, dir := 2, base; ; i, dir = i+1, fmt.Sprintf("%s-%d", base, i) {
		if err := os.Mkdir(dir, files.DirMode); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
	}
}

// makeRoom finds a place for a new run that destroys nothing.
func (f *openFolder) makeRoom(overwrite bool) error {
	if !files.Exists(f.path(SpecFile)) {
		return f.checkFree(f.record.Files, nil)
	}
	old, err := readRecord(f.dir)
	if err != nil {
		return fmt.Errorf("%w; choose another --out", err)
	}
	if !overwrite {
		return fmt.Errorf("%s already holds a run: continue it with --resume, replace it with --overwrite, or choose another --out", f.dir)
	}
	if err := f.checkFree(f.record.Files, old.Files); err != nil {
		return err
	}
	if err := os.RemoveAll(f.staging()); err != nil {
		return err
	}
	f.work = f.staging()
	return os.Mkdir(f.work, files.DirMode)
}

// checkFree refuses to write files that exist, unless a run has made them.
func (f *openFolder) checkFree(names, ours []string) error {
	ours = slices.Sorted(slices.Values(ours))
	for _, name := range names {
		if _, isOurs := slices.BinarySearch(ours, name); !isOurs && files.Exists(filepath.Join(f.dir, name)) {
			return fmt.Errorf("%s holds %s, which no run has made: move it away, or choose another --out", f.dir, name)
		}
	}
	return nil
}

// claim adds to the files of a resumed run.
func (f *openFolder) claim(names []string) error {
	old, err := readRecord(f.dir) // another one, while this run is to replace it
	if err := cmp.Or(err, f.checkFree(names, slices.Concat(old.Files, f.record.Files))); err != nil {
		return err
	}
	f.record.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.record.Files, names))))
	return nil
}

// store writes the record, with a recipe.
func (f *openFolder) store(recipe any) (err error) {
	f.record.Version = recordVersion
	if f.record.Spec, err = json.Marshal(recipe); err != nil {
		return err
	}
	return files.ReplaceJSON(f.path(SpecFile), f.record)
}

// goOn stores the recipe of a resumed run that is about to get further, which outdates any result.
func (f *openFolder) goOn(recipe any) error {
	f.record.Extending = f.record.Extending || files.Exists(f.path(ResultFile))
	return f.store(recipe)
}

// finish writes a run's result, and puts the run in the place of any that it replaces.
func (f *openFolder) finish(recipe, result any) error {
	if err := files.ReplaceJSON(f.path(ResultFile), result); err != nil {
		return err
	}
	f.record.Extending = false
	if err := f.store(recipe); err != nil {
		return err
	}
	return f.commit()
}
