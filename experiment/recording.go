package experiment

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"

	"github.com/coppice-ml/coppice/layers"
)

// This file has the settings of a table whose columns are named after the neurons of the run's wiring.

func (r *resolver) recordingSettings() setting.List {
	mayName := func() bool { return r.isTable() && (r.ID != "" || r.Window > 0) && r.Graph != "" }
	return setting.List{
		setting.Of(&r.ByName, "by-name", "recordings: a target that is named after a neuron is its activity, and such a channel its stimulus").
			Chosen("on", when(func() bool { return !r.options.Resume }, true)).
			Only("--graph, and a table with --id or --window", mayName),
		setting.Of(&r.HoldOut, "hold-out", "recordings: do not learn from these `NEURONS`, and score how well they are predicted").WithCommas().
			Only("a recording, with --graph or --start", func() bool { return r.ByName || r.isTable() && !r.builds() }),
	}
}

// namedNeurons returns those that the table's columns may be named after, or nil.
func (r *resolver) namedNeurons() (*graph.Graph, error) {
	if net := r.given(); net != nil && net.Recurrent() != nil {
		return net.Recurrent().Graph(), nil
	}
	if !r.ByName || r.checkpoint != nil {
		return nil, nil
	}
	if err := r.wiringSettings().Keeping(&r.zeros).Resolve(setting.KeepUnused); err != nil { // ahead of their turn
		return nil, err
	}
	return r.loadGraph()
}

// nameNeurons tells the reader of a table of the wiring's neurons, and of the targets that are held out.
func (r *resolver) nameNeurons(o *datasets.TableOptions) error {
	g, err := r.namedNeurons()
	if g == nil || err != nil {
		return err
	}
	if r.ByName {
		o.Neurons = g.Names
	}
	heldOut, err := selectNeurons(g, "hold-out", r.HoldOut)
	o.HeldOut = lists.Map(heldOut, g.Name)
	return check.Usage(err)
}

// A model of a recording starts from all that the wiring knows, since the data leaves most of its edges open.
func (r *resolver) defaultDale() any {
	g := r.recordedWiring()
	return g != nil && !r.EdgeSigns && slices.ContainsFunc(g.Signs, func(sign int8) bool { return sign != 0 })
}

func (r *resolver) defaultGraphWeights() any {
	g := r.recordedWiring()
	return g != nil && g.Weights != nil && r.Init == "standard"
}

// recordedWiring returns the wiring of a recording, or nil.
func (r *resolver) recordedWiring() *graph.Graph {
	if !r.facts.isRecording || r.checkpoint != nil {
		return nil
	}
	g, _ := r.loadGraph() // which the data has been read with
	return g
}

// noteRecording tells which columns have a neuron of their own.
func (r *resolver) noteRecording(s *samples.Schema) {
	note := func(format string, columns []samples.Column, has func(samples.Column) bool) {
		if names := samples.ColumnNames(lists.Filter(columns, has)); len(names) > 0 {
			r.notes.add("recording: "+format, len(names), suggest.Some(names))
		}
	}
	hasNeuron := func(c samples.Column) bool { return c.Neuron != "" }
	note("%d channels each excite their own neuron, so one that inhibits needs negative values: %s", s.Features, hasNeuron)
	if s.IsRecording() || slices.ContainsFunc(s.Features, hasNeuron) {
		note("%d channels are mixed into the input neurons: %s", s.Features, func(c samples.Column) bool { return !hasNeuron(c) })
	}
	note("%d stimuli never vary in training, so their gains are a guess: %s", s.Features, func(c samples.Column) bool { return c.Untrained })
	note("%d targets are each their own neuron's activity, through a calcium filter: %s", s.Targets, hasNeuron)
	note("%d of them are held out, and have only a correlation: %s", s.Targets, func(c samples.Column) bool { return c.HeldOut && hasNeuron(c) })
}

// describeCalcium returns a fact about a network's calcium filter, if it has one.
func describeCalcium(net *layers.Network) (facts [][2]string) {
	for _, l := range net.Layers() {
		if filter, ok := l.(*layers.Calcium); ok {
			facts = append(facts, [2]string{"calcium filter", fmt.Sprintf("a time constant of %.3g rows", filter.TimeConstant())})
		}
	}
	return facts
}
