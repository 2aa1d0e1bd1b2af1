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

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// The parts of a store. The layout is described in docs/formats.md.
const (
	storeFolder = "store"
	planFile    = "sweep.json"
	originFile  = "origin.json"
	errorFile   = "error.txt"
	claimFile   = ".claim"
)

// A Store is the folder that holds sweeps, and the runs that they share.
type Store string

// RunDir returns the run folder of a key.
func (s Store) RunDir(key string) string { return filepath.Join(string(s), storeFolder, key) }

// SweepDir returns the folder of a sweep's plan and report.
func (s Store) SweepDir(name string) string { return filepath.Join(string(s), name) }

// Done reports whether a run has its result, which is the last file that it writes.
func (s Store) Done(key string) bool {
	_, err := os.Stat(filepath.Join(s.RunDir(key), experiment.ResultFile))
	return err == nil
}

// Problem says why a run has no result.
func (s Store) Problem(key string) string {
	if text, err := os.ReadFile(filepath.Join(s.RunDir(key), errorFile)); err == nil {
		return strings.TrimSpace(string(text))
	}
	return "it has not finished"
}

func (s Store) savePlan(p *Plan) error {
	if err := os.MkdirAll(s.SweepDir(p.Name), 0o755); err != nil {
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
		return nil, invalid("%s holds no sweep %q, want %s", s, name, suggest.OneOf(name, names))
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
	if p.Version != planVersion {
		return fmt.Errorf("the plan's version is %d, want %d: a newer Coppice may read it", p.Version, planVersion)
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
