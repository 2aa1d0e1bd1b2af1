package experiment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// Version 1 of run.json had only the settings that were not zero, with -1 for one that
// was switched off. Its defaults were today's, but for the rate and lightning's strength.

// upgrade fills in what a record of version 1 lacks.
func (r *record) upgrade(dir string) (err error) {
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
	if r.Command == evolveCommand {
		var s EvoSpec
		err = json.Unmarshal(r.Spec, &s)
		r.Files, r.Extending = s.files(true, strings.HasPrefix(s.Task, "maze")), finished && done.Generations < s.Generations
		return err
	}
	var s Spec
	err = json.Unmarshal(r.Spec, &s)
	r.Extending = finished && done.Epochs < s.Epochs && s.Patience == 0
	s.Epochs = cmp.Or(s.Epochs, maxTableEpochs)
	r.Files = s.files(true)
	return err
}

var errProbed = errors.New("the first step has been seen")

// upgradeRate gives a run of version 1 the default rate that it began with. For Adam and
// RMSProp that was 0.001, or 0.003 if the network was less than half full at its first step.
func (r *resolver) upgradeRate(dir string) error {
	const denseRate = 0.001
	if r.asked.Rate != 0 || r.Rate != train.DefaultRate || r.isTable() && r.Optimizer == "adam" {
		return nil
	}
	net, err := layers.Load(filepath.Join(dir, EpochFile(0)))
	if err != nil {
		net, err = r.network()
	}
	calm := *r.Spec
	calm.Disturb = "" // it changes no edges, and version 1 saved what it blocks as frozen
	config, configErr := r.catalog.config(calm)
	if err := cmp.Or(err, configErr); err != nil {
		return err
	}
	config.Threads, config.Callbacks = r.options.Threads, append(config.Callbacks, train.Func(func(event train.Event, s *train.State) error {
		if event != train.BeforeStep {
			return nil
		}
		if s.Net.Circuit().Size().Density() >= 0.5 {
			r.Rate = denseRate
		}
		return errProbed
	}))
	if _, err := train.Fit(context.WithoutCancel(r.ctx), net, r.data, config); !errors.Is(err, errProbed) {
		return err
	}
	return nil
}
