// Package experiment runs training from a description in names and numbers, and
// keeps each run in a folder. It is all that the command line does.
package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A Spec is everything that decides the result of a training run. Its fields
// are the flags of coppice train, and a zero field takes the flag's default.
type Spec struct {
	Model      string  `json:"model,omitempty"`
	Data       string  `json:"data,omitempty"`
	Init       string  `json:"init,omitempty"`
	Activation string  `json:"activation,omitempty"`
	Dropout    float64 `json:"dropout,omitempty"`

	// Start is a model to train on from, in place of a new one.
	Start string `json:"start,omitempty"`

	Table
	Budget
	Spread string `json:"spread,omitempty"`

	// From is an earlier run, or a model file, that an initializer takes its structure from.
	From       string  `json:"from,omitempty"`
	Rewind     string  `json:"rewind,omitempty"` // a number of epochs, or "last"
	Strength   float64 `json:"strength,omitempty"`
	InitDegree float64 `json:"init-degree,omitempty"`

	Prune             string `json:"prune,omitempty"`
	Rounds            int    `json:"rounds,omitempty"`
	AllowDisconnected bool   `json:"allow-disconnected,omitempty"`
	Compact           bool   `json:"compact,omitempty"`

	Freeze  string  `json:"freeze,omitempty"`
	Disturb string  `json:"disturb,omitempty"`
	Noise   float64 `json:"noise,omitempty"`

	// Graph is a wiring file, which Options say how to read.
	Graph string `json:"graph,omitempty"`
	graphfile.Options
	Steps          int     `json:"steps,omitempty"`
	Inputs         string  `json:"inputs,omitempty"`
	Outputs        string  `json:"outputs,omitempty"`
	Sequence       bool    `json:"sequence,omitempty"`
	GraphWeights   bool    `json:"graph-weights,omitempty"`
	SpectralRadius float64 `json:"spectral-radius,omitempty"`
	Reservoir      bool    `json:"reservoir,omitempty"`
	Dale           bool    `json:"dale,omitempty"`

	Epochs      int     `json:"epochs,omitempty"`
	Batch       int     `json:"batch,omitempty"`
	Optimizer   string  `json:"optimizer,omitempty"`
	Rate        float64 `json:"rate,omitempty"`
	Momentum    float64 `json:"momentum,omitempty"`
	WeightDecay float64 `json:"weight-decay,omitempty"`
	Schedule    string  `json:"schedule,omitempty"`
	Warmup      int     `json:"warmup,omitempty"`
	Clip        float64 `json:"clip,omitempty"`       // may be train.Off
	Validation  float64 `json:"validation,omitempty"` // may be train.Off
	Patience    int     `json:"patience,omitempty"`
	Limit       int     `json:"limit,omitempty"`
	KeepEpochs  bool    `json:"keep-epochs,omitempty"`
	Seed        uint64  `json:"seed"`
}

// A SpecError says that what was asked for makes no sense, as opposed to a
// failure in doing it.
type SpecError struct{ Err error }

func (e SpecError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e SpecError) Unwrap() error { return e.Err }

// invalid marks an error, if there is one, as a SpecError.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return SpecError{err}
}

const defaultModel, defaultTableModel = "lenet-300-100", "mlp-64-32"

var errNoGraph = errors.New("a flag says how to read a wiring file, but there is no --graph")

// normalized spells names one way, fills in those that are missing, and makes
// paths absolute, so that a run can be resumed from any folder.
func (s Spec) normalized() (Spec, error) {
	for _, name := range []*string{&s.Model, &s.Init, &s.Activation, &s.Optimizer, &s.Schedule, &s.Prune, &s.Spread, &s.Rewind, &s.Disturb} {
		*name = strings.ToLower(*name)
	}
	if s.Prune == "none" {
		s.Prune = ""
	}
	if err := s.checkStart(); err != nil {
		return s, err
	}
	if s.From != "" {
		s.Init = cmp.Or(s.Init, ticket)
		s = s.likeEarlier()
	}
	if s.Graph != "" {
		s.Model = cmp.Or(s.Model, "recurrent")
	} else if s.Options != (graphfile.Options{}) {
		return s, errNoGraph
	}
	model := defaultTableModel
	s.Data = cmp.Or(s.Data, "mnist")
	if !s.isTable() {
		model, s.Epochs = defaultModel, cmp.Or(s.Epochs, 10)
	}
	s.Optimizer = cmp.Or(s.Optimizer, "adam")
	if s.Start == "" {
		s.Model, s.Init = cmp.Or(s.Model, model), cmp.Or(s.Init, "standard")
	}
	if s.Prune == "gradual" && s.Schedule == "" && s.Optimizer == "adam" { // it ends sparse, and gains from settling
		s.Schedule, s.Rate = "cosine", cmp.Or(s.Rate, 0.003)
	}
	s.Schedule = cmp.Or(s.Schedule, "constant")
	paths := []*string{&s.Graph, &s.From, &s.Start, &s.Test}
	if name := strings.ToLower(s.Data); slices.Contains(datasets.Names(), name) {
		s.Data = name
	} else if _, err := os.Stat(s.Data); err != nil && filepath.Ext(s.Data) != "" {
		return s, fmt.Errorf("--data: %w", err)
	} else if err != nil {
		return s, fmt.Errorf("--data is %q, want a file, a folder, or %s", s.Data, suggest.OneOf(s.Data, datasets.Names()))
	} else {
		paths = append(paths, &s.Data)
	}
	err := absolute(paths...)
	return s, err
}

func absolute(paths ...*string) (err error) {
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// A Budget is the three flags that size a network, of which at most one is given.
type Budget struct {
	Density    float64 `json:"density,omitempty"`
	MeanDegree float64 `json:"mean-degree,omitempty"`
	Edges      int     `json:"edges,omitempty"`
}

// Value returns the one budget that is given, or the zero one.
func (s Budget) Value() (graph.Budget, error) {
	var given []graph.Budget
	if s.Density != 0 {
		given = append(given, graph.Density(s.Density))
	}
	if s.MeanDegree != 0 {
		given = append(given, graph.MeanDegree(s.MeanDegree))
	}
	if s.Edges != 0 {
		given = append(given, graph.Edges(s.Edges))
	}
	if len(given) > 1 {
		return graph.Budget{}, errors.New("more than one of --density, --mean-degree and --edges is given, want one")
	}
	return cmp.Or(given...), nil
}
