package bench

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// The parts of a store. The layout is described in docs/formats.md.
const (
	storeFolder = "store"
	planFile    = "sweep.json"
	originFile  = "origin.json"
	errorFile   = "error.txt"
	claimFile   = ".claim"
	ownFiles    = ".files" // lists those of a sweep's folder that its reports have written
)

// A Store is the folder that holds sweeps, and the runs that they share.
type Store string

// RunDir returns the run folder of a key.
func (s Store) RunDir(key string) string { return filepath.Join(string(s), storeFolder, key) }

// IsStoredRun reports whether a folder is that of a sweep's run, which only the sweep may change.
func IsStoredRun(dir string) bool {
	path, err := filepath.Abs(dir)
	return err == nil && filepath.Base(filepath.Dir(path)) == storeFolder && files.Exists(filepath.Join(dir, originFile))
}

// SweepDir returns the folder of a sweep's plan and report.
func (s Store) SweepDir(name string) string { return filepath.Join(string(s), name) }

// Done reports whether a run has its result, which is the last file that it writes.
func (s Store) Done(key string) bool {
	_, err := os.Stat(filepath.Join(s.RunDir(key), runs.ResultFile))
	return err == nil
}

// Problem says why a run has no result.
func (s Store) Problem(key string) string {
	if text, err := os.ReadFile(filepath.Join(s.RunDir(key), errorFile)); err == nil {
		return strings.TrimSpace(string(text))
	}
	return "it has not finished"
}

// Failed reports whether a run's last attempt ended in an error.
func (s Store) Failed(key string) bool { return files.Exists(filepath.Join(s.RunDir(key), errorFile)) }

// Warnings returns those of the variants that give the same model as another, and then those of the finished runs.
func (s Store) Warnings(p *Plan) []Failure {
	all := s.copies(p)
	for _, run := range p.Runs {
		var remarks experiment.Remarks
		_ = files.ReadJSON(filepath.Join(s.RunDir(run.Key), runs.ResultFile), &remarks) // a run may be missing
		for _, warning := range remarks.Warnings {
			all = append(all, Failure{run.Label, run.Key, warning})
		}
	}
	return all
}

// checkFree refuses a folder that holds files and is no sweep's.
func (s Store) checkFree(sweep string) error {
	dir := s.SweepDir(sweep)
	entries, _ := os.ReadDir(dir) // it need not exist
	i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".") })
	if _, err := readPlan(filepath.Join(dir, planFile)); i >= 0 && err != nil {
		return fmt.Errorf("%s holds %s, and is not the folder of a sweep: choose another --name or --out", dir, entries[i].Name())
	}
	return nil
}

// Owned returns the files that a sweep's reports have written. Version 1 kept no
// list, and there all count as such that are in the folder.
func (s Store) Owned(sweep string) ([]string, error) {
	dir := s.SweepDir(sweep)
	var names []string
	if err := files.ReadJSON(filepath.Join(dir, ownFiles), &names); !errors.Is(err, fs.ErrNotExist) {
		return names, err
	}
	if p, err := readPlan(filepath.Join(dir, planFile)); err != nil || p.Version > 1 {
		return nil, nil
	}
	names, _ = fs.Glob(os.DirFS(dir), "*") // the pattern is well formed
	return names, files.ReplaceJSON(filepath.Join(dir, ownFiles), names)
}

// Claim returns the path for a file of a sweep's report. It refuses one that is the user's own.
func (s Store) Claim(sweep, name string) (string, error) {
	path := filepath.Join(s.SweepDir(sweep), name)
	return path, s.changeOwned(sweep, func(names []string) ([]string, error) {
		if slices.Contains(names, name) {
			return names, nil
		} else if files.Exists(path) {
			return nil, fmt.Errorf("%s exists, and no report has made it: move it away, and run coppice bench report", path)
		}
		return append(names, name), nil
	})
}

// Discard removes some of the files that a sweep's reports have written.
func (s Store) Discard(sweep string, outdated func(name string) bool) error {
	return s.changeOwned(sweep, func(names []string) (_ []string, err error) {
		for _, name := range lists.Filter(names, outdated) {
			err = errors.Join(err, files.Remove(filepath.Join(s.SweepDir(sweep), name)))
		}
		return slices.DeleteFunc(names, outdated), err
	})
}

func (s Store) changeOwned(sweep string, change func(names []string) ([]string, error)) error {
	lock := flock.New(filepath.Join(s.SweepDir(sweep), claimFile), flock.SetPermissions(files.FileMode))
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return err
	}
	before, err := s.Owned(sweep)
	if err != nil {
		return err
	}
	after, err := change(slices.Clone(before))
	if err != nil || slices.Equal(before, after) {
		return err
	}
	return files.ReplaceJSON(filepath.Join(s.SweepDir(sweep), ownFiles), after)
}

func (s Store) savePlan(p *Plan) error {
	if err := s.checkFree(p.Name); err != nil {
		return err
	}
	if _, err := s.Owned(p.Name); err != nil { // while the plan of an older version is still there
		return err
	}
	if err := os.MkdirAll(s.SweepDir(p.Name), files.DirMode); err != nil {
		return err
	}
	return files.ReplaceJSON(filepath.Join(s.SweepDir(p.Name), planFile), p)
}

// LoadPlan returns the plan of a sweep or, for no name, of the one that was started last.
func (s Store) LoadPlan(name string) (*Plan, error) {
	found, _ := fs.Glob(os.DirFS(string(s)), "*/"+planFile) // the pattern is well formed
	if len(found) == 0 {
		return nil, fmt.Errorf("%s holds no sweep, want the --out of coppice bench run", s)
	}
	var names []string
	var latest string
	var latestAt time.Time
	for _, path := range found {
		names = append(names, filepath.Dir(path))
		if info, err := os.Stat(filepath.Join(string(s), path)); err == nil && info.ModTime().After(latestAt) {
			latest, latestAt = filepath.Dir(path), info.ModTime()
		}
	}
	if name == "" {
		name = latest
	} else if !slices.Contains(names, name) {
		return nil, check.Usagef("%s holds no sweep %q, want %s", s, name, suggest.OneOf(name, names))
	}
	p, err := readPlan(filepath.Join(s.SweepDir(name), planFile))
	if err == nil {
		p.Name = name // the folder may have been renamed
	}
	return p, err
}

func readPlan(path string) (*Plan, error) {
	p := new(Plan)
	if err := files.ReadJSON(path, p); err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func (p *Plan) check() error {
	if p.Version < 1 || p.Version > planVersion {
		return fmt.Errorf("the plan's version is %d, want 1 to %d: a newer Coppice may read it", p.Version, planVersion)
	}
	known := map[string]bool{}
	for _, r := range p.Runs {
		if _, err := hex.DecodeString(r.Key); err != nil || (r.Train == nil) == (r.Evolve == nil) || r.Parent != "" && !known[r.Parent] {
			return fmt.Errorf("run %q is damaged", r.Key)
		}
		known[r.Key] = true
	}
	for _, v := range p.Variants {
		for _, key := range v.Keys {
			if !known[key] {
				return fmt.Errorf("variant %q has the unknown run %q", v.Label, key)
			}
		}
	}
	if len(p.Runs) == 0 {
		return errors.New("the plan has no runs")
	}
	return nil
}
