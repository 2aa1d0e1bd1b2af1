package experiment

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// This file has what training and evolution both make of a wiring file.

// wiredFields points to the settings of a spec that turn a wiring into neurons.
type wiredFields struct {
	null, rest                           *string
	dale, edgeSigns, graphWeights, share *bool
	radius, timeConstant                 *float64
	substeps                             *int
}

// settings declares them. Each kind of run adds its defaults, and says where they apply.
func (f wiredFields) settings() setting.List {
	return setting.List{
		setting.Of(f.null, "null", "replace the wiring by a null model, a new one for each seed").
			OneOf(append([]string{setting.None}, slices.Sorted(maps.Keys(nullModels))...)...),
		setting.Of(f.dale, "dale", "keep each neuron excitatory or inhibitory"),
		setting.Of(f.edgeSigns, "edge-signs", "keep the sign that each edge has in the wiring").Chosen("", staysOut),
		setting.Of(f.graphWeights, "graph-weights", "start from the file's weights, not only its structure"),
		setting.Of(f.radius, "spectral-radius", "scale the initial weights to this; 0 leaves them").NotNegative(),
		setting.Of(f.timeConstant, "time-constant", "leaky cells: what it starts at, in steps").Positive(),
		setting.Of(f.rest, "resting-potential", "what the biases start at: a `NUMBER`, or a column of --neurons "+
			fmt.Sprintf("(default 0; for leaky relu cells that keep their signs %v)", models.RectifiedRest)),
		setting.Of(f.share, "share", "leaky cells: train one gain for each pair of groups, and one bias and time constant for each group"),
		setting.Of(f.substeps, "substeps", "sequences: the network's steps for each one of the data").Positive(),
	}.About(setting.Recurrent)
}

// staysOut is the default of a switch that a recipe has only if it is given, so that a sweep still knows its stored runs.
func staysOut() any { return nil }

// cellFor returns the default cell: a leaky one if a setting needs that.
func cellFor(share bool, timeConstant float64, synapses string) layers.Cell {
	if share || timeConstant > 0 || cmp.Or(synapses, "chemical") != "chemical" {
		return layers.Leaky
	}
	return layers.Plain
}

const synapsesHelp = "chemical; for leaky cells all, the electrical ones as gap junctions"

func synapsesFor(cell layers.Cell) string {
	if cell == layers.Leaky {
		return "all"
	}
	return "chemical"
}

func (s *Spec) wired() wiredFields {
	return wiredFields{
		&s.Null,
		&s.RestingPotential,
		&s.Dale,
		&s.EdgeSigns,
		&s.GraphWeights,
		&s.Share,
		&s.SpectralRadius,
		&s.TimeConstant,
		&s.Substeps,
	}
}

func (s *EvoSpec) wired() wiredFields {
	return wiredFields{
		&s.Null,
		&s.RestingPotential,
		&s.Dale,
		&s.EdgeSigns,
		&s.GraphWeights,
		&s.Share,
		&s.SpectralRadius,
		&s.TimeConstant,
		&s.Substeps,
	}
}

// training returns the resolver of a training run that has the recipe's wiring, for sequences with a target at each step.
func (s EvoSpec) training(ctx context.Context, notes *notebook) *resolver {
	spec := Spec{
		Model: "recurrent", Init: "standard", Graph: s.Graph, Options: s.Options, Table: Table{Dialect: s.Dialect},
		Inputs: s.Inputs, Outputs: s.Outputs, Cell: s.Cell, Null: s.Null, RestingPotential: s.RestingPotential,
		Dale: s.Dale, EdgeSigns: s.EdgeSigns, GraphWeights: s.GraphWeights, Share: s.Share,
		SpectralRadius: s.SpectralRadius, TimeConstant: s.TimeConstant, Substeps: s.Substeps,
	}
	return &resolver{Spec: &spec, ctx: ctx, notes: notes, facts: dataFacts{isSeries: true, everyStep: true}}
}

// wiredNetwork returns the recipe's wiring between an encoder and a read-out of some widths, as training would build it.
func (s EvoSpec) wiredNetwork(ctx context.Context, inputs, outputs int, notes *notebook) (*layers.Network, error) {
	r := s.training(ctx, notes)
	g, err := r.loadGraph()
	if err != nil {
		return nil, err
	}
	c := models.Config{Inputs: inputs, Outputs: outputs, Seed: s.Seed, Activation: layers.Activation(s.Activation), Loss: layers.SquaredError}
	if c.Recurrence, err = r.recurrence(g, c.Recurrence); err != nil {
		return nil, check.Usage(err)
	}
	net, err := models.Recurrent(g, c)
	if err != nil {
		return nil, check.Usage(err)
	}
	r.noteNeurons(net, g, c.SignsOf(g))
	return net, nil
}

// restColumn returns the column of the neurons' resting potentials, or "" if the spec gives one number or none.
func (s Spec) restColumn() string {
	if _, err := strconv.ParseFloat(s.RestingPotential, 64); err == nil {
		return ""
	}
	return s.RestingPotential
}

// withRestColumn returns options that keep that column among the labels, though it has fractions.
func (s Spec) withRestColumn(how graphfile.Options) graphfile.Options {
	if name := s.restColumn(); name != "" {
		kinds, _ := column.Parse(how.ColumnKinds) // which its setting has checked
		kinds = maps.Collect(maps.All(kinds))
		kinds[graphfile.ColumnPrefix+name] = column.Category
		how.ColumnKinds = kinds.String()
	}
	return how
}

// restingPotentials returns none, one for all neurons, or one for each.
func (s Spec) restingPotentials(g *graph.Graph) (rest []float64, err error) {
	const largest = 10
	cells, name := []string{s.RestingPotential}, func(int) string { return "--resting-potential" }
	switch {
	case s.RestingPotential == "":
		return nil, nil
	case s.restColumn() != "" && g == nil:
		return nil, fmt.Errorf("--resting-potential is %q, want a number, or --graph with such a column in --neurons", s.RestingPotential)
	case s.restColumn() != "":
		if cells, err = g.Column(s.restColumn()); err != nil {
			return nil, fmt.Errorf("--resting-potential: %w", err)
		}
		name = func(n int) string { return "the resting potential of " + g.Name(n) }
	}
	for n, cell := range cells {
		value, ok := notation.Value(strings.Replace(cell, ",", ".", 1)) // none is large enough for a mark of thousands
		if !ok || !(math.Abs(value) <= largest) {
			return nil, fmt.Errorf("%s is %q, want a number from -%d to %d: it is in the units of the activation's input, and not in millivolts",
				name(n), cmp.Or(cell, "missing"), largest, largest)
		}
		rest = append(rest, value)
	}
	return rest, nil
}
