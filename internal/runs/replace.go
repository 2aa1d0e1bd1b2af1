package runs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
)

// commit moves a replacement that has its result into the folder. It can be repeated after a crash.
func (f *Open) commit() error {
	if !files.Exists(filepath.Join(f.staging(), ResultFile)) {
		return nil
	}
	if next, err := readRecord(f.staging()); err == nil { // if not, it has been moved already
		old, err := readRecord(f.Dir)
		if err != nil {
			return err
		}
		for _, name := range old.Files {
			if name == ResultFile || !slices.Contains(next.Files, name) {
				err = errors.Join(err, files.Remove(filepath.Join(f.Dir, name)))
			}
		}
		others := slices.DeleteFunc(next.Files, func(name string) bool { return name == ResultFile })
		if err != nil {
			return err
		}
		if err := f.moveUp(append(others, SpecFile)...); err != nil {
			return err
		}
	}
	if err := f.moveUp(ResultFile); err != nil {
		return err
	}
	return os.RemoveAll(f.staging())
}

// moveUp moves those of some files that the replacement has.
func (f *Open) moveUp(names ...string) error {
	for _, name := range names {
		if err := os.Rename(filepath.Join(f.staging(), name), filepath.Join(f.Dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Failed returns the error of a run, and the folder from which it can be resumed, if any.
// A replacement that has come to nothing is dropped.
func (f *Open) Failed(err error, worthless bool) (string, error) {
	if f.Work == f.Dir || !worthless || errors.Is(err, context.Canceled) {
		return f.Dir, err
	}
	return "", errors.Join(fmt.Errorf("%w\nThe earlier run in %s stays as it was", err, f.Dir), os.RemoveAll(f.Work))
}

// CheckSpared refuses to overwrite a run folder that holds what the run starts from.
func (o Folder) CheckSpared(sources ...string) error {
	dir, err := os.Stat(o.Dir)
	if err != nil || !o.Overwrite {
		return nil
	}
	for _, source := range slices.DeleteFunc(sources, func(path string) bool { return path == "" }) {
		for _, path := range []string{source, filepath.Dir(source)} {
			if other, err := os.Stat(path); err == nil && os.SameFile(dir, other) {
				return check.Usagef("--overwrite would destroy %s, which the run starts from; want another --out", source)
			}
		}
	}
	return nil
}
