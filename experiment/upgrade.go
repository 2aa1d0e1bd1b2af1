package experiment

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

var errProbed = errors.New("the first step has been seen")

// upgradeRate gives a run of version 1 the default rate that it began with. For Adam and
// RMSProp that was 0.001, or 0.003 if the network was less than half full at its first step.
func (r *resolver) upgradeRate(dir string) error {
	const denseRate = 0.001
	if r.asked.Rate != 0 || r.Rate != train.DefaultRate || r.isTable() && r.Optimizer == "adam" {
		return nil
	}
	net, err := layers.Load(filepath.Join(dir, runs.EpochFile(0)))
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
