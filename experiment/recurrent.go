package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// This file has the settings of recurrent models, and what a run says of its neurons.

const (
	defaultSeriesModel = "gnp-177"
	// reservoirRadius is the spectral radius of a reservoir for sequences.
	reservoirRadius = 0.9
)

var nullModels = map[string]func(*graph.Graph, *rand.Rand) (*graph.Graph, error){
	"degree-preserving": (*graph.Graph).Shuffled, "type-preserving": (*graph.Graph).ShuffledInGroups, "random": (*graph.Graph).Randomized,
}

func (r *resolver) wiringSettings() setting.List {
	wiring := setting.Wiring(&r.Options, &r.Graph)
	wiring.Find("synapses").Chosen(synapsesHelp, func() any { return synapsesFor(layers.Cell(cmp.Or(r.Cell, fmt.Sprint(r.defaultCell())))) })
	file := setting.Of(&r.Graph, "graph", "train the recurrent network of this wiring `FILE`").Path().Only(newModel, r.builds)
	return append(setting.List{file}, wiring...)
}

func (r *resolver) defaultCell() any {
	if r.earlier != nil && r.earlier.Recurrent() != nil {
		return r.earlier.Recurrent().Dynamics().Cell
	}
	if r.facts.isSeries || r.ID != "" || r.Window > 0 {
		return layers.Leaky
	}
	return cellFor(r.Share, r.TimeConstant, r.Synapses)
}

func (r *resolver) defaultSteps() any {
	if r.facts.isSeries || r.model.Gated {
		return nil
	}
	return models.DefaultSteps
}

func (r *resolver) defaultRadius() any {
	if r.Reservoir && r.facts.isSeries {
		return reservoirRadius
	}
	return nil
}

func (r *resolver) recurrentSettings() setting.List {
	isRecurrent := func() bool { return r.model.Recurrent }
	isLeaky := func() bool { return isRecurrent() && r.Cell == string(layers.Leaky) }
	inSeries := func() bool { return isRecurrent() && r.facts.isSeries }
	wired := r.wired().settings()
	const neurons = ": names, groups, column=label or prefix*, with commas"
	return setting.List{
		wired.Find("null").ByDefault(setting.None).
			Only("the model recurrent, with --graph", func() bool { return r.builds() && r.Model == "recurrent" }),
		setting.Of(&r.Inputs, "inputs", "the `NEURONS` that take the input"+neurons+" (default the sensory groups, or all)").WithCommas(),
		setting.Of(&r.Outputs, "outputs", "the `NEURONS` that are read out (default all)").WithCommas(),
		setting.Of(&r.InputGain, "input-gain", "the factor on the encoder's starting weights (default 1)").Positive().
			Only("a new recurrent model that is no ticket", func() bool { return isRecurrent() && r.Init != ticket }),
		setting.Of(&r.Cell, "cell", "how the neurons change").OneOf(string(layers.Plain), string(layers.Leaky)).
			Chosen("plain; leaky for sequences, gap junctions or --share", r.defaultCell),
		wired.Find("time-constant").ByDefault(layers.DefaultTimeConstant).
			Only("--cell leaky, and no ticket, which has its parent's", func() bool { return isLeaky() && r.Init != ticket }),
		wired.Find("resting-potential").
			Only("a new recurrent model that is no ticket", func() bool { return isRecurrent() && r.Init != ticket }),
		wired.Find("share").
			Only("--cell leaky, without --prune", func() bool { return isLeaky() && !r.prunes() }),
		wired.Find("substeps").ByDefault(1).
			Only("a new recurrent model for sequences, without gates", inSeries),
		wired.Find("graph-weights").Chosen("on for a recording", r.defaultGraphWeights),
		wired.Find("edge-signs").Only("the model recurrent, with --graph and without --dale", func() bool {
			return r.builds() && r.Model == "recurrent" && !r.Dale
		}),
		setting.Of(&r.Reservoir, "reservoir", "freeze all but the read-out"),
		wired.Find("spectral-radius").
			Chosen(fmt.Sprint("for a reservoir of sequences ", reservoirRadius), r.defaultRadius),
		setting.Of(&r.Ridge, "ridge", "reservoir: solve for the read-out by ridge regression").
			Chosen("for sequences, unless --epochs is given", func() any { return r.Reservoir && r.facts.isSeries && r.Epochs == 0 }).
			Only("--reservoir or a reservoir as --start, without --prune", func() bool { return r.hasReservoir() && !r.prunes() }),
		setting.Of(&r.Penalty, "penalty", "ridge: the penalty, in units of the states' variance (default the best on validation)").Positive().
			Only("--ridge", func() bool { return r.Ridge }),
	}.Only("a new recurrent model without gates", isRecurrent)
}

// timeSettings are those of gated models too.
func (r *resolver) timeSettings() setting.List {
	runsInTime := func() bool { return r.model.Recurrent || r.model.Gated }
	const sequence = "the samples run in time: an array has an axis of steps, and a row or image is cut into parts"
	return setting.List{
		setting.Of(&r.Sequence, "sequence", sequence),
		setting.Of(&r.Steps, "steps", "time steps; for an array of sequences, the length of its axis of time").Positive().
			Chosen(fmt.Sprint(models.DefaultSteps, "; for lstm and gru an image's rows"), r.defaultSteps).
			Only("a new recurrent model, and no sequences but an array of them: see --substeps", func() bool {
				return runsInTime() && (!r.facts.isSeries || r.Sequence && r.isTable())
			}),
		setting.Of(&r.Read, "read", "sequences: the state that is read out").OneOf("last", "mean").ByDefault("mean").
			Only("a new recurrent model for sequences with one target each", func() bool {
				return runsInTime() && r.facts.isSeries && !r.facts.everyStep
			}),
	}.Only("a new recurrent model", runsInTime)
}

// hasReservoir reports whether the run makes a reservoir, or goes on with one.
func (r *resolver) hasReservoir() bool {
	if net := r.given(); net != nil {
		neurons := net.Recurrent()
		return neurons != nil && neurons.Weights().Frozen
	}
	return r.Reservoir
}

// recurrence keeps the neurons that the data has named.
func (r *resolver) recurrence(g *graph.Graph, ofData models.Recurrence) (m models.Recurrence, err error) {
	m = models.Recurrence{
		Cell: layers.Cell(r.Cell), Steps: r.Steps, Sequence: r.Sequence, InputGain: r.InputGain, TimeConstant: r.TimeConstant, Shared: r.Share,
		GraphWeights: r.GraphWeights, SpectralRadius: r.SpectralRadius, Reservoir: r.Reservoir, KeepSigns: r.Dale, Null: nullModels[r.Null],
		EdgeSigns: r.EdgeSigns, Stimulated: ofData.Stimulated, Recorded: ofData.Recorded,
	}
	if m.Rest, err = r.restingPotentials(g); err != nil {
		return m, err
	}
	if r.facts.isSeries {
		m.Series, m.Sequence, m.EveryStep, m.Mean, m.Steps = true, false, r.facts.everyStep, r.Read == "mean", r.Substeps
	}
	if r.Ridge && r.Dropout > 0 {
		return m, errors.New("--dropout would have no effect on a ridge read-out: want gradient steps, which --epochs asks for")
	}
	if r.Share && (r.AllEdges || r.Init != "standard") {
		return m, errors.New("with --share the weights are the wiring's, so --all-edges and --init would have no effect")
	}
	if r.AllEdges && r.Budget != (Budget{}) && !r.prunes() {
		return m, errors.New("--all-edges would exceed the budget: want --prune, which ends at it, or only one of the two")
	}
	if g != nil && g.Gaps != nil && m.Cell != layers.Leaky {
		return m, errors.New("the wiring has gap junctions, which need --cell leaky: or want --synapses chemical")
	}
	if m.InputNeurons, err = selectNeurons(g, "inputs", r.Inputs); err != nil {
		return m, err
	}
	m.OutputNeurons, err = selectNeurons(g, "outputs", r.Outputs)
	return m, err
}

// selectNeurons returns the neurons that a flag lists, or nil if it is empty.
func selectNeurons(g *graph.Graph, flag, list string) ([]int, error) {
	if list == "" {
		return nil, nil
	}
	if g == nil {
		return nil, fmt.Errorf("--%s names neurons of a wiring file, but there is no --graph", flag)
	}
	neurons, err := g.Select(table.SplitNames(list)...)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return neurons, nil
}

// noteNeurons tells which neurons of a new network take the input, which are read, and what their signs are.
func (r *resolver) noteNeurons(net *layers.Network, g *graph.Graph, signs models.SignSource) {
	for _, fact := range DescribeNeurons(net) {
		if fact[0] == "signs" {
			fact[1] += ", " + string(signs)
		}
		r.notes.add("%s: %s", fact[0], fact[1])
	}
	keepsWeights := r.GraphWeights && r.Reservoir || r.Share
	if keepsWeights && g != nil && slices.Contains(g.Weights, 0) {
		r.notes.add("wiring: left out the edges of weight 0, as they would never act")
	}
	if l := net.Recurrent(); l != nil && signs == models.FromTransmitters && l.Neurons().Signs == nil && !r.GraphWeights {
		r.notes.add("signs: the transmitters have no effect without --dale, --graph-weights or --share")
	}
	if r.Model == "recurrent" && nullModels[r.Null] == nil {
		r.noteOppositeSigns(net.Recurrent(), g)
	}
}

// noteOppositeSigns counts the edges that start with another sign than in a wiring which has negative weights.
func (r *resolver) noteOppositeSigns(l *layers.Recurrent, g *graph.Graph) {
	if l == nil || g == nil || !slices.ContainsFunc(g.Weights, func(w float64) bool { return w < 0 }) {
		return
	}
	weights, opposite := l.Weights().Values(), 0
	for i, e := range l.Wiring().All() {
		if own, ok := g.Wiring.Find(e); ok && float64(weights[i])*g.Weight(own) < 0 {
			opposite++
		}
	}
	if opposite == 0 {
		return
	}
	cause := "as only its structure counts without --dale or --graph-weights"
	if r.Dale || r.GraphWeights || r.Share {
		cause = "as each takes the sign of its neuron"
	}
	r.notes.add("signs: %d of the %d edges start with the opposite sign to their weight in the wiring, %s",
		opposite, len(weights), cause)
}

// DescribeNeurons returns some facts about a network's recurrent neurons, each a heading and a text.
func DescribeNeurons(net *layers.Network) (facts [][2]string) {
	l := net.Recurrent()
	if l == nil {
		return nil
	}
	g, d := l.Graph(), l.Dynamics()
	facts = [][2]string{{"input neurons", describe(g, d.InputNeurons)}, {"output neurons", describe(g, d.OutputNeurons)}}
	if g.Signs != nil {
		count := func(sign int8) int { return len(lists.Filter(g.Signs, func(s int8) bool { return s == sign })) }
		facts = append(facts, [2]string{"signs", fmt.Sprintf("%d excitatory, %d inhibitory and %d free neurons", count(1), count(-1), count(0))})
	}
	if taus := l.TimeConstants(); taus != nil && slices.Min(taus) < slices.Max(taus) {
		facts = append(facts, [2]string{"time constants", fmt.Sprintf("%.3g to %.3g steps", slices.Min(taus), slices.Max(taus))})
	}
	return append(facts, describeCalcium(net)...)
}

// describe counts some neurons by group, or names them.
func describe(g *graph.Graph, neurons []int) string {
	if len(neurons) == g.Len() {
		return fmt.Sprintf("all %d", g.Len())
	}
	parts := lists.Map(neurons, g.Name)
	if groups := lists.Pick(g.Groups, neurons); len(neurons) > 20 && groups != nil {
		parts = lists.Map(graph.Distinct(groups), func(group string) string {
			return fmt.Sprint(len(lists.Filter(groups, func(other string) bool { return other == group })), " ", cmp.Or(group, "without a group"))
		})
	}
	return fmt.Sprintf("%d of %d (%s)", len(neurons), g.Len(), suggest.Some(parts))
}
