package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/plots"
)

// A Protocol says what to do to a model or a bare wiring over time, and what to record. Its fields are the flags of coppice simulate.
type Protocol struct {
	// Subject is a model, a run, or a wiring file, which Options say how to read.
	Subject string
	graphfile.Options
	SpectralRadius, TimeConstant float64
	Activation                   string

	// Data is a file or a task, whose Sample, from 1, is a model's input.
	Data   string
	Sample int
	Steps  int
	// AcceptUnseen is as in [datasets.ReadOptions].
	AcceptUnseen bool
	// Stimulate has entries such as "sensory@10:20=0.5": neurons, a first and a last step, and an amount. Silence has no amounts.
	Stimulate, Silence []string
	Record             string

	zeros setting.Zeros
}

// Settings returns the declarations of the flags, but for the two lists.
func (p *Protocol) Settings() setting.List {
	isModel := func() bool { return runs.IsModel(p.Subject) }
	wiring := setting.Wiring(&p.Options, &p.Subject)
	wiring.Find("synapses").ByDefault("all")
	return slices.Concat(
		setting.List{
			setting.Of(&p.Record, "record", "the `NEURONS` to record: names, groups, column=label or prefix*, with commas (default all)").
				WithCommas(),
			setting.Of(&p.Data, "data", "model: a `FILE` or task to take the input from (default no input)").Only("a model", isModel),
			setting.Of(&p.Sample, "sample", "the `NUMBER` of the row or series in --data").Positive().ByDefault(1).
				Only("--data", func() bool { return p.Data != "" }),
			setting.Of(&p.AcceptUnseen, "accept-unseen", "accept gaps, categories and a spacing in --data that training never saw").
				Only("--data", func() bool { return p.Data != "" }),
			setting.Of(&p.Steps, "steps", "how long to run (default 100, or as long as the sample)").Positive(),
		},
		setting.List{
			setting.Of(&p.SpectralRadius, "spectral-radius", "wiring file: scale its weights to this; 0 leaves them").
				NotNegative().
				ByDefault(reservoirRadius),
			setting.Of(&p.TimeConstant, "time-constant", "wiring file: that of its leaky cells, in steps").
				Positive().
				ByDefault(layers.DefaultTimeConstant),
			setting.Of(&p.Activation, "activation", "wiring file: that of its cells").Named(setting.Activations()...).ByDefault(layers.Tanh),
		}.Only("a wiring file", func() bool { return !isModel() }),
		wiring,
		setting.List{setting.Columns(&p.ColumnKinds, "wiring file").About(setting.Wirings)}.
			Only("a wiring file", func() bool { return !isModel() }),
		setting.Dialect(&p.Dialect).Only("a wiring in a table", func() bool { return setting.IsWiringTable(p.Subject) }),
	).Keeping(&p.zeros)
}

// A Recording has the rates of some neurons after each step.
type Recording struct {
	Names, Groups []string
	Rates         [][]float32
	// Stimuli has the channels of the data, and then what was stimulated or silenced.
	Stimuli []plots.Stimulus
	Notes   []string
}

// Simulate carries out a protocol. Of the options it uses OnNote.
func Simulate(ctx context.Context, p Protocol, options Options) (r Recording, err error) {
	if err := p.Settings().Resolve(setting.RefuseUnused); err != nil {
		return r, err
	}
	notes := &notebook{show: options.OnNote}
	net, err := p.network(ctx, notes)
	if err != nil {
		return r, err
	}
	s, err := layers.NewSimulation(net)
	if err != nil {
		return r, fmt.Errorf("%s: %w", p.Subject, err)
	}
	frames, err := p.frames(ctx, net, s.Inputs(), notes)
	if err != nil {
		return r, err
	}
	g, steps := s.Graph(), cmp.Or(p.Steps, len(frames), 100)
	events, err := p.events(g, steps, notes)
	recorded, selectErr := selectNeurons(g, "record", p.Record)
	if recorded == nil {
		recorded = lists.Indices(g.Len())
	}
	if err = cmp.Or(check.Usage(errors.Join(err, selectErr)), memory.Check("the recording", 12*float64(steps)*float64(len(recorded)))); err != nil {
		return r, err
	}
	notes.add("simulation: %v", p.Settings())
	r = Recording{Names: lists.Map(recorded, g.Name), Groups: lists.Pick(g.Groups, recorded), Notes: notes.lines}
	r.Stimuli = append(stimuliOf(net, frames[:min(len(frames), steps)]), lists.Map(events, func(e event) plots.Stimulus { return e.drawn(steps) })...)
	for step := 1; step <= steps && ctx.Err() == nil; step++ {
		var input []float32
		if step <= len(frames) {
			input = frames[step-1]
		}
		err := act(s, events, step)
		_, stepErr := s.Step(input)
		rates, ratesErr := s.Rates()
		if err = cmp.Or(err, stepErr, ratesErr); err != nil {
			return r, err
		}
		r.Rates = append(r.Rates, lists.Pick(rates, recorded))
	}
	return r, ctx.Err()
}

// network returns the model or, for a wiring, leaky cells without biases, whose weights are its signs and counts.
func (p Protocol) network(ctx context.Context, notes *notebook) (*layers.Network, error) {
	if runs.IsModel(p.Subject) {
		return LoadModel(p.Subject)
	}
	g, err := notes.readGraph(ctx, p.Subject, p.Options)
	if err != nil {
		return nil, err
	}
	if g.Signs == nil && !slices.ContainsFunc(g.Weights, func(w float64) bool { return w < 0 }) {
		notes.add("signs: all synapses excite, as the wiring tells of no transmitters")
	}
	net, err := models.Bare(g, layers.Activation(p.Activation), p.TimeConstant, p.SpectralRadius)
	return net, check.Usage(err)
}

// frames returns the input of each step.
func (p Protocol) frames(ctx context.Context, net *layers.Network, width int, notes *notebook) ([][]float32, error) {
	if p.Data == "" {
		return nil, nil
	}
	set, err := p.samples(ctx, net, notes)
	switch {
	case err != nil:
		return nil, err
	case p.Sample > set.Len():
		return nil, check.Usagef("--sample is %d, want at most the %d of %s", p.Sample, set.Len(), p.Data)
	case set.Features() != net.Inputs() || set.IsSequences() != net.TakesSequences():
		return nil, check.Usagef("--data is %s, want samples like those that the model learned from", p.Data)
	}
	frames := slices.Collect(slices.Chunk(set.Sample(p.Sample-1), width))
	if l := net.Recurrent(); l != nil && !l.Dynamics().Series && !l.Dynamics().Sequence {
		return slices.Repeat(frames, cmp.Or(p.Steps, l.Dynamics().Steps)), nil
	}
	return frames, nil
}

func (p Protocol) samples(ctx context.Context, net *layers.Network, notes *notebook) (*datasets.Set, error) {
	if slices.Contains(datasets.Names(), p.Data) {
		data, err := datasets.Finder{}.Open(ctx, p.Data)
		return data.Test, err
	}
	schema := *net.Schema()
	if schema.Time != nil { // a series is run whole
		schema.Time = new(*schema.Time)
		schema.Time.Window = 0
	}
	rows, err := datasets.ReadRows(ctx, &schema, p.Data, datasets.ReadOptions{AcceptUnseen: p.AcceptUnseen})
	for _, note := range rows.Notes {
		notes.add("data: %s", note)
	}
	if p.Sample <= len(rows.IDs) {
		notes.add("data: sample %d is the series %s", p.Sample, rows.IDs[p.Sample-1])
	}
	return rows.Set, err
}

// An event stimulates or silences some neurons from a first step to a last.
type event struct {
	terms       []string
	first, last int
	amount      float32
	silences    bool
}

func (e event) drawn(steps int) plots.Stimulus {
	s := plots.Stimulus{Name: strings.Join(e.terms, ", "), Amounts: make([]float32, steps), Silences: e.silences}
	for step := e.first; step <= e.last; step++ {
		s.Amounts[step-1] = e.amount
	}
	return s
}

var eventPattern = regexp.MustCompile(`^([^@]+?)(?:@(\d*)(:?)(\d*)(?:=(.+))?)?$`)

func (p Protocol) events(g *graph.Graph, steps int, notes *notebook) (events []event, err error) {
	for i, text := range slices.Concat(p.Stimulate, p.Silence) {
		e, ok := parseEvent(text, steps, i >= len(p.Stimulate))
		flag, by := "stimulate", fmt.Sprint(" by ", e.amount)
		if i >= len(p.Stimulate) {
			flag, by = "silence", ""
		}
		if !ok {
			return nil, fmt.Errorf(
				"--%s is %q, want NEURONS, or NEURONS@FIRST:LAST with steps from 1 to %d; to stimulate, =AMOUNT may follow",
				flag,
				text,
				steps,
			)
		}
		neurons, err := g.Select(e.terms...)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w. Steps and an amount follow an @, as in NEURONS@10:20 or NEURONS@=2", flag, err)
		}
		notes.add("%s: %s%s, from step %d to %d", flag, describe(g, neurons), by, e.first, e.last)
		events = append(events, e)
	}
	return events, nil
}

func parseEvent(text string, steps int, silences bool) (e event, ok bool) {
	parts := eventPattern.FindStringSubmatch(text)
	if parts == nil || silences && parts[5] != "" {
		return e, false
	}
	if parts[3] == "" { // one step, or all
		parts[4] = parts[2]
	}
	first, err1 := strconv.Atoi(cmp.Or(parts[2], "1"))
	last, err2 := strconv.Atoi(cmp.Or(parts[4], strconv.Itoa(steps)))
	amount, err3 := strconv.ParseFloat(cmp.Or(parts[5], "1"), 32)
	ok = cmp.Or(err1, err2, err3) == nil && 1 <= first && first <= last && last <= steps && math.Abs(amount) <= math.MaxFloat32
	return event{table.SplitNames(parts[1]), first, last, float32(amount), silences}, ok
}

// act brings a simulation to the events of a step.
func act(s *layers.Simulation, events []event, step int) (err error) {
	if !slices.ContainsFunc(events, func(e event) bool { return step == e.first || step == e.last+1 }) {
		return nil
	}
	s.Release()
	for _, e := range lists.Filter(events, func(e event) bool { return e.first <= step && step <= e.last }) {
		if e.silences {
			err = cmp.Or(err, s.Silence(e.terms...))
		} else {
			err = cmp.Or(err, s.Stimulate(e.amount, e.terms...))
		}
	}
	return err
}
