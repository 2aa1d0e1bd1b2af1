package runs

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
)

// upgrade fills in what a record of version 1 lacks. That had only the settings that were not zero, with -1 for
// one that was switched off. Its defaults were today's, but for the rate and lightning's strength.
func (r *Record) upgrade(dir string) (err error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(r.Spec, &values); err != nil {
		return err
	}
	for name, value := range values {
		if string(value) == "-1" {
			values[name] = json.RawMessage("0")
		}
	}
	if strings.EqualFold(string(values["init"]), `"lightning"`) && values["strength"] == nil {
		values["strength"] = json.RawMessage("0.1")
	}
	if r.Spec, err = json.Marshal(values); err != nil {
		return err
	}
	var done struct{ Epochs, Generations int }
	finished := files.ReadJSON(filepath.Join(dir, ResultFile), &done) == nil
	var s struct {
		Task                          string
		Epochs, Patience, Generations int
		KeepEpochs                    bool `json:"keep-epochs"`
		NoEssential                   bool `json:"no-essential"`
	}
	if err = json.Unmarshal(r.Spec, &s); r.Command == Evolve {
		r.Files, r.Extending = evolutionFiles(!s.NoEssential, true, strings.HasPrefix(s.Task, "maze")), finished && done.Generations < s.Generations
		return err
	}
	const mostByDefault = 300 // epochs
	r.Files, r.Extending = TrainingFiles(cmp.Or(s.Epochs, mostByDefault), s.KeepEpochs, true), finished && done.Epochs < s.Epochs && s.Patience == 0
	return err
}
