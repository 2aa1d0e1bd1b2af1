package runs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/internal/files"
)

// The commands that make runs.
const (
	Train  = "train"
	Evolve = "evolve"
)

const recordVersion = 2

// A Record is the content of a SpecFile.
type Record struct {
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

func readRecord(dir string) (r Record, err error) {
	path := filepath.Join(dir, SpecFile)
	switch err = files.ReadJSON(path, &r); {
	case errors.Is(err, fs.ErrNotExist):
		return r, fmt.Errorf("%s holds no run: it has no %s", dir, SpecFile)
	case err != nil:
		return r, err
	case r.Version < 1 || r.Version > recordVersion || r.Command != Train && r.Command != Evolve:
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
func (r Record) decode(dir, command string, spec any) error {
	if r.Command != command {
		return fmt.Errorf("%s holds a run of %q, want one of %q", dir, r.Command, command)
	}
	if err := json.Unmarshal(r.Spec, spec); err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(dir, SpecFile), err)
	}
	return nil
}

// ReadRecipe reads the recipe of the run of some command in a folder.
func ReadRecipe(dir, command string, recipe any) error {
	r, err := readRecord(dir)
	if err != nil {
		return err
	}
	return r.decode(dir, command, recipe)
}

// ModelIn returns the path of a folder's model. It refuses one that is older than a run that has begun there.
func ModelIn(dir string) (string, error) {
	model := filepath.Join(dir, ModelFile)
	if !files.Exists(model) {
		return "", fmt.Errorf("%s has no %s: finish the run with --resume, or name a file", dir, ModelFile)
	}
	r, _ := readRecord(dir) // a folder may hold just a model
	if r.Extending || files.Exists(filepath.Join(dir, stagingDir, SpecFile)) {
		return "", fmt.Errorf("%s holds an unfinished run, and the model from before it: finish the run with --resume, or name %s", dir, model)
	}
	return model, nil
}
