package runs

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

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
)

// A Folder says where a run is kept, and what to do if one is there already.
type Folder struct {
	// Dir is made if need be. By default it is a new folder under "runs".
	Dir string
	// Resume continues the run in Dir with its stored recipe. Only its length may differ.
	Resume bool
	// Overwrite replaces the run in Dir, once the new one has finished. Other files stay.
	Overwrite bool
}

// An Open is a run folder that this process has locked.
type Open struct {
	Dir    string
	Work   string // where the run writes: Dir, or its stagingDir
	lock   *flock.Flock
	Record Record
}

// Path returns where the run writes a file.
func (f *Open) Path(name string) string { return filepath.Join(f.Work, name) }
func (f *Open) staging() string         { return filepath.Join(f.Dir, stagingDir) }

// Close releases the lock, as the end of the process would.
func (f *Open) Close() { _ = f.lock.Close() }

func lockFolder(dir string) (*Open, error) {
	f := &Open{Dir: dir, Work: dir, lock: flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(files.FileMode))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another run", dir)
	}
	if err := f.commit(); err != nil { // a process may have been killed in it
		f.Close()
		return nil, err
	}
	return f, nil
}

// Reopen locks the folder of a run that is to be resumed, and reads its recipe.
func (o Folder) Reopen(command string, recipe any) (f *Open, err error) {
	if o.Overwrite || o.Dir == "" {
		return nil, check.Usagef("--resume needs --out, the folder of the run, and excludes --overwrite")
	}
	if _, err := readRecord(o.Dir); err != nil { // so that no lock is left in some other folder
		return nil, err
	}
	if f, err = lockFolder(o.Dir); err != nil {
		return nil, err
	}
	if files.Exists(filepath.Join(f.staging(), SpecFile)) {
		f.Work = f.staging()
	}
	if f.Record, err = readRecord(f.Work); err == nil {
		err = f.Record.decode(f.Dir, command, recipe)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	files.RemoveLeftovers(f.Work, append(f.Record.Files, SpecFile))
	return f, nil
}

// Create locks the folder for a new run, and stores its record. A default name starts with label.
func (o Folder) Create(label string, r Record, recipe any) (*Open, error) {
	dir, err := o.make(label)
	if err != nil {
		return nil, err
	}
	f, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	f.Record = r
	if err = f.makeRoom(o.Overwrite); err == nil {
		err = f.store(recipe)
	}
	if err != nil {
		f.Close()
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
func (f *Open) makeRoom(overwrite bool) error {
	if !files.Exists(f.Path(SpecFile)) {
		return f.checkFree(f.Record.Files, nil)
	}
	old, err := readRecord(f.Dir)
	if err != nil {
		return fmt.Errorf("%w; choose another --out", err)
	}
	if !overwrite {
		return fmt.Errorf("%s already holds a run: continue it with --resume, replace it with --overwrite, or choose another --out", f.Dir)
	}
	if err := f.checkFree(f.Record.Files, old.Files); err != nil {
		return err
	}
	if err := os.RemoveAll(f.staging()); err != nil {
		return err
	}
	f.Work = f.staging()
	return os.Mkdir(f.Work, files.DirMode)
}

// checkFree refuses to write files that exist, unless a run has made them.
func (f *Open) checkFree(names, ours []string) error {
	ours = slices.Sorted(slices.Values(ours))
	for _, name := range names {
		if _, isOurs := slices.BinarySearch(ours, name); !isOurs && files.Exists(filepath.Join(f.Dir, name)) {
			return fmt.Errorf("%s holds %s, which no run has made: move it away, or choose another --out", f.Dir, name)
		}
	}
	return nil
}

// Claim adds to the files of a resumed run.
func (f *Open) Claim(names []string) error {
	old, err := readRecord(f.Dir) // another one, while this run is to replace it
	if err := cmp.Or(err, f.checkFree(names, slices.Concat(old.Files, f.Record.Files))); err != nil {
		return err
	}
	f.Record.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Record.Files, names))))
	return nil
}

// store writes the record, with a recipe.
func (f *Open) store(recipe any) (err error) {
	f.Record.Version = recordVersion
	if f.Record.Spec, err = json.Marshal(recipe); err != nil {
		return err
	}
	return files.ReplaceJSON(f.Path(SpecFile), f.Record)
}

// GoOn stores the recipe of a resumed run that is about to get further, which outdates any result.
func (f *Open) GoOn(recipe any) error {
	f.Record.Extending = f.Record.Extending || files.Exists(f.Path(ResultFile))
	return f.store(recipe)
}

// Finish writes a run's result, and puts the run in the place of any that it replaces.
func (f *Open) Finish(recipe, result any) error {
	if err := files.ReplaceJSON(f.Path(ResultFile), result); err != nil {
		return err
	}
	f.Record.Extending = false
	if err := f.store(recipe); err != nil {
		return err
	}
	return f.commit()
}
