// Package experiment runs training from a description in names and numbers, and
// keeps each run in a folder. It is all that the command line does.
package experiment

import (
	"cmp"
	"errors"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/method"
	"github.com/coppice-ml/coppice/models"
)

// A Spec is everything that decides the result of a training run. Its fields
// are the flags of coppice train, and are declared in [Spec.Settings].
//
// A field that is left zero takes its default. To ask for a zero, set it by name:
// spec.Set("momentum", "0"). A spec with all its defaults filled in is a recipe.
// That is what a run stores, and what a plug-in is made from.
type Spec struct {
	Model      string
	Data       string
	Init       string
	Activation string
	Dropout    float64
	models.Hidden

	Loss           string
	LabelSmoothing float64
	ClassWeights   string // "balanced", or a number for each class
	HuberDelta     float64

	// Start is a model to train on from, in place of a new one.
	Start string

	// Text says that the data is a file of running text, and no table.
	Text bool
	Table
	samples.Augmentation
	Budget
	Spread string
	// MoveEdges lets an initializer that chooses edges depart from the Spread.
	MoveEdges bool

	// From is an earlier run, or a model file, that an initializer takes its structure from.
	From       string
	Rewind     string // a number of epochs, or "last"
	Strength   float64
	InitDegree float64

	Prune             string
	Rounds            int
	Block             string // such as 4x1 or 2:4
	AllowDisconnected bool
	Compact           bool

	// MethodSettings is the flag --set: a list such as "rigl.every=50,rigl.share=0.2".
	MethodSettings string
	// Teacher is a model whose answers are learned besides the labels.
	Teacher string

	Freeze  string
	Disturb string
	Noise   float64

	// Graph is a wiring file, which Options say how to read.
	Graph string
	graphfile.Options
	// Null replaces the wiring by a null model, which the seed draws.
	Null           string
	AllEdges       bool
	Steps          int
	Inputs         string
	Outputs        string
	Sequence       bool
	GraphWeights   bool
	SpectralRadius float64
	Reservoir      bool
	Dale           bool
	EdgeSigns      bool
	// RestingPotential is a number, or a column of the table of neurons.
	RestingPotential string
	// ByName joins the columns of a table in time to the neurons that they are named after. HoldOut lists those that are not learned from.
	ByName  bool
	HoldOut string

	Cell         string
	TimeConstant float64
	Share        bool
	InputGain    float64
	Substeps     int
	Read         string // "last" or "mean"
	// Ridge solves for a reservoir's read-out, with a Penalty or the best one.
	Ridge   bool
	Penalty float64

	Epochs      int
	Batch       int
	Optimizer   string
	Rate        float64
	Momentum    float64
	WeightDecay float64
	TuneDecay   bool
	Lasso       float64
	Schedule    string
	Warmup      int
	Clip        float64 // may be train.Off
	Validation  float64
	Folds       int // of a cross-validation, which is run beside the training of the model
	Patience    int
	Limit       int
	KeepEpochs  bool
	Seed        uint64

	zeros setting.Zeros
	probe *described       // set while a method is asked which settings it reads
	own   *method.Settings // of the method that is being made
}

// Settings returns the declarations of the spec's fields, with the catalog's names as choices.
func (s *Spec) Settings(c Catalog) setting.List { return (&resolver{Spec: s, catalog: c}).settings() }

// Set gives a setting a value, as its flag would.
func (s *Spec) Set(name, value string) error { return s.Settings(Catalog{}).Set(name, value) }

// MarshalJSON writes the settings that are given, by name.
func (s Spec) MarshalJSON() ([]byte, error) { return s.Settings(Catalog{}).Marshal() }

// UnmarshalJSON is the reverse of MarshalJSON.
func (s *Spec) UnmarshalJSON(text []byte) error { return s.Settings(Catalog{}).Unmarshal(text) }

func (s Spec) prunes() bool { return s.Prune != "" && s.Prune != setting.None }

// hasTiles reports whether the spec prunes in blocks, or in a pattern such as 2:4.
func (s Spec) hasTiles() bool { return s.Block != "" || strings.Contains(s.Prune, ":") }

// hasPattern reports whether the spec's block is such as 2:4, which decides the budget.
func (s Spec) hasPattern() bool { return strings.Contains(s.Block, ":") }

// A SpecError says that what was asked for makes no sense, as opposed to a
// failure in doing it.
type SpecError = check.UsageError

// A Budget is the flags that size a network, of which at most one is given.
type Budget struct {
	Density      float64
	MeanDegree   float64
	Edges        int
	MultiplyAdds int
}

// Settings returns the declarations of the flags.
func (s *Budget) Settings() setting.List {
	return setting.List{
		setting.Of(&s.Edges, "edges", "budget: the number of edges").Positive(),
		setting.Of(&s.MultiplyAdds, "multiply-adds", "budget: at most this many multiply-adds for one prediction").Positive(),
		setting.Of(&s.MeanDegree, "mean-degree", "budget: edges for each neuron, inputs included").Positive(),
		setting.Of(&s.Density, "density", "budget: the share of possible edges").Positive(),
	}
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
	if s.MultiplyAdds != 0 {
		given = append(given, graph.MultiplyAdds(s.MultiplyAdds))
	}
	if len(given) > 1 {
		return graph.Budget{}, errors.New("more than one of --density, --mean-degree, --edges and --multiply-adds is given, want one")
	}
	return cmp.Or(given...), nil
}
