package experiment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/layers"
)

// The commands that make runs.
const trainCommand, evolveCommand = "train", "evolve"

const recordVersion = 2

// A record is the content of a SpecFile.
type record struct {
	Version int             `json:"version"`
	Command string          `json:"command"`
	Spec    json.RawMessage `json:"spec"`
	// Notes tell of what was chosen or left out in reading the data and the wiring.
	Notes []string `json:"notes,omitempty"`
	// Files are those of the folder that are the run's to write, and to replace.
	Files []string `json:"files"`
	// Extending says that the run has gone on since it wrote its result.
	Extending bool `json:"extending,omitempty"`
}

func readRecord(dir string) (r record, err error) {
	path := filepath.Join(dir, SpecFile)
	switch err = files.ReadJSON(path, &r); {
	case errors.Is(err, fs.ErrNotExist):
		return r, fmt.Errorf("%s holds no run: it has no %s", dir, SpecFile)
	case err != nil:
		return r, err
	case r.Version < 1 || r.Version > recordVersion || r.Command != trainCommand && r.Command != evolveCommand:
		return r, fmt.Errorf("%s is version %d of a run of %q, want version 1 to %d of a run of train or evolve",
			path, r.Version, r.Command, recordVersion)
	case r.Version == 1:
		err = r.upgrade(dir)
	}
	if i := slices.IndexFunc(r.Files, func(name string) bool { return filepath.Base(name) != name || !filepath.IsLocal(name) }); i >= 0 {
		err = fmt.Errorf("it lists the file %q, want one in its folder", r.Files[i])
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// decode returns the spec of a run of some command.
func (r record) decode(dir, command string, spec any) error {
	if r.Command != command {
		return fmt.Errorf("%s holds a run of %q, want one of %q", dir, r.Command, command)
	}
	if err := json.Unmarshal(r.Spec, spec); err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(dir, SpecFile), err)
	}
	return nil
}

func readSpec[S any](dir, command string) (spec S, err error) {
	r, err := readRecord(dir)
	if err != nil {
		return spec, err
	}
	err = r.decode(dir, command, &spec)
	return spec, err
}

// ReadSpec returns the recipe of the training run in a folder.
func ReadSpec(dir string) (Spec, error) { return readSpec[Spec](dir, trainCommand) }

// ReadEvoSpec returns the recipe of the evolution in a folder.
func ReadEvoSpec(dir string) (EvoSpec, error) { return readSpec[EvoSpec](dir, evolveCommand) }

// LoadModel loads a model file, a checkpoint, or the model in a run folder. It refuses a
// folder whose model is older than a run that has begun there.
func LoadModel(path string) (*layers.Network, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return layers.Load(path)
	}
	model := filepath.Join(path, ModelFile)
	if !files.Exists(model) {
		return nil, fmt.Errorf("%s has no %s: finish the run with --resume, or name a file", path, ModelFile)
	}
	r, _ := readRecord(path) // a folder may hold just a model
	if r.Extending || files.Exists(filepath.Join(path, stagingDir, SpecFile)) {
		return nil, fmt.Errorf("%s holds an unfinished run, and the model from before it: finish the run with --resume, or name %s", path, model)
	}
	return layers.Load(model)
}
