package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
)

// checkStart refuses the settings that --start would ignore.
func (s Spec) checkStart() error {
	building := Spec{
		Model: s.Model, Init: s.Init, Activation: s.Activation, Dropout: s.Dropout, From: s.From, Graph: s.Graph, Steps: s.Steps,
		Inputs: s.Inputs, Outputs: s.Outputs, Sequence: s.Sequence, GraphWeights: s.GraphWeights,
		SpectralRadius: s.SpectralRadius, Reservoir: s.Reservoir, Dale: s.Dale,
	}
	switch {
	case s.Start != "" && building != Spec{}:
		return errors.New("--start takes a model as it is, so --model, --init and the other flags that build one do not apply")
	case s.Start != "" && s.Prune == "" && (s.Budget != Budget{} || s.Spread != ""):
		return errors.New("with --start, a budget needs --prune")
	}
	return nil
}

// started returns the network that a spec trains on from, and its pruner if it has one.
func (c Catalog) started(s Spec, data datasets.Data) (*layers.Network, *pruning.Pruner, error) {
	net, err := LoadModel(s.Start)
	if err == nil {
		err = invalid(cmp.Or(net.Accepts(data.Train), net.Freeze(splitNames(s.Freeze)...)))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--start: %w", err)
	}
	if s.Prune == "" {
		return net, nil, nil
	}
	budget, err1 := s.Value()
	spread, err2 := ParseSpread(s.Spread)
	pruner, err3 := c.pruner(s, budget, spread)
	return net, pruner, invalid(errors.Join(err1, err2, err3))
}

// earlier returns the model of --from or --start, or nil. If that cannot be
// loaded, those who need it will say so.
func (s Spec) earlier() *layers.Network {
	if s.From+s.Start == "" {
		return nil
	}
	net, _ := LoadModel(s.From + s.Start)
	return net
}

// likeEarlier takes the model and its activation from the run of --from, where the spec leaves them open.
func (s Spec) likeEarlier() Spec {
	net := s.earlier()
	if net == nil {
		return s
	}
	if _, err := models.Find(net.Info.Model); err == nil && s.Graph == "" {
		s.Model = cmp.Or(s.Model, net.Info.Model)
	}
	if i := slices.IndexFunc(net.Circuit().Layers, func(l *graph.Layer) bool { return !l.Auxiliary }); i >= 0 {
		s.Activation = cmp.Or(s.Activation, string(net.Synapses()[i].Activation()))
	}
	return s
}

// checkSpared refuses a run folder that holds what the run starts from.
func (f Folder) checkSpared(sources ...string) error {
	dir, err := os.Stat(f.Dir)
	for _, source := range sources {
		for _, path := range []string{source, filepath.Dir(source)} {
			if other, otherErr := os.Stat(path); source != "" && f.Overwrite && err == nil && otherErr == nil && os.SameFile(dir, other) {
				return invalid(fmt.Errorf("--overwrite would destroy %s, which the run starts from; want another --out", source))
			}
		}
	}
	return nil
}
