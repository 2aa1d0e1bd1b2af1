package evaluation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// A Lesion is a network's score without some of its neurons.
type Lesion struct {
	// Name is that of the neuron or its group. It is empty for those that have no label.
	Name    string `json:"name"`
	Neurons int    `json:"neurons"`
	layers.Score
	// Rise is that of the loss. Interval has its 95% bounds, by how it varies among the samples, or is nil for a single one.
	Rise     float64     `json:"rise"`
	Interval *[2]float64 `json:"interval,omitempty"`
	// Random tells of lesions of as many neurons, drawn at random from all. None is this lesion itself. It is nil if none were tried.
	Random *Control `json:"random,omitempty"`
}

// A Control sums up some random lesions. AsBad counts those whose rise is at least that of the lesion beside them.
type Control struct {
	Lesions  int     `json:"lesions"`
	MeanRise float64 `json:"mean_rise"`
	AsBad    int     `json:"as_bad"`
}

// DefaultRandomLesions is the number of those for each size.
const DefaultRandomLesions = 20

// LesionOptions say which lesions to try.
type LesionOptions struct {
	// By is "neuron", "group", or a heading of the neurons' labels. By default it is "group" if the
	// neurons have groups and Only is nil, and otherwise "neuron".
	By string
	// Only limits the lesions to some neurons, as terms of [graph.Graph.Select]. By default they cover all
	// that have names, or in a network without any, all hidden ones.
	Only []string
	// Random is the number of random lesions for each size: [DefaultRandomLesions] by default, and none if it is negative.
	Random int
	// Seed draws them.
	Seed uint64
	// Progress, if not nil, hears how many are done.
	Progress func(done, total int)
}

// A Judge scores a network, and tells what each of some independent samples has added to the loss.
type Judge func(ctx context.Context, net *layers.Network) (layers.Score, []layers.Share, error)

// Lesions silences neurons, each or group by group, by taking away all their edges, gap junctions included. It returns
// the intact network's score on a set and that after each lesion, the highest rise first. The network does not change.
//
// In a recording, a lesion is scored on the traces of the other neurons, and its rise is that of their loss.
func Lesions(ctx context.Context, net *layers.Network, set *datasets.Set, o LesionOptions) (intact layers.Score, lesions []Lesion, err error) {
	w := &ward{judge: judgeOn(set)}
	if set != nil && set.Table().IsRecording() {
		cells := net.Circuit().Cells()
		w.judgeOfOthers = func(neurons []int) Judge {
			names := lists.Map(neurons, cells.Name)
			others := set.WithoutTargets(func(c samples.Column) bool { return slices.Contains(names, c.Neuron) })
			return judgeOn(cmp.Or(others, set))
		}
	}
	return w.rank(ctx, net, o)
}

func judgeOn(set *datasets.Set) Judge {
	return func(ctx context.Context, net *layers.Network) (layers.Score, []layers.Share, error) {
		score, shares, err := net.EvaluateEach(ctx, set)
		if set.Lookback()+net.Info.Lookback > 0 && set.EveryStep() {
			shares = inStretches(shares)
		}
		return score, shares, err
	}
}

// inStretches adds up the shares of a series in a few long runs, since those of neighbors are not independent.
func inStretches(shares []layers.Share) []layers.Share {
	const most = 20
	stretches := make([]layers.Share, min(len(shares), most))
	for i, share := range shares {
		sum := &stretches[i*len(stretches)/len(shares)]
		sum.Loss, sum.Weight = sum.Loss+share.Loss, sum.Weight+share.Weight
	}
	return stretches
}

// LesionsBy is [Lesions] with any judge, such as one that runs an agent.
func LesionsBy(ctx context.Context, net *layers.Network, o LesionOptions, judge Judge) (intact layers.Score, lesions []Lesion, err error) {
	return (&ward{judge: judge}).rank(ctx, net, o)
}

func (w *ward) rank(ctx context.Context, net *layers.Network, o LesionOptions) (intact layers.Score, lesions []Lesion, err error) {
	c := net.Circuit()
	groups, all, err := o.groups(c)
	if err != nil {
		return intact, nil, err
	}
	content, err := net.MarshalBinary()
	if err != nil {
		return intact, nil, err
	}
	w.circuit, w.tried = c, map[string]Lesion{}
	if w.patient, err = layers.Unmarshal(content); err != nil {
		return intact, nil, err
	}
	w.patient.Threads = net.Threads
	if w.intact, w.shares, err = w.judge(ctx, w.patient); err != nil {
		return intact, nil, err
	}
	random := o.draw(groups, all)
	total := len(groups) + len(slices.Concat(slices.Collect(maps.Values(random))...))
	w.tell = func(done int) {
		if o.Progress != nil {
			o.Progress(done, total)
		}
	}
	for _, size := range slices.Sorted(maps.Keys(random)) {
		for _, neurons := range random[size] {
			if _, err := w.try(ctx, neurons); err != nil {
				return w.intact, nil, err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		l, err := w.try(ctx, groups[name])
		if err != nil {
			return w.intact, nil, err
		}
		l.Name, l.Random = name, w.control(random[l.Neurons], groups[name], l.Rise)
		lesions = append(lesions, l)
	}
	slices.SortStableFunc(lesions, func(a, b Lesion) int { return cmp.Compare(b.Rise, a.Rise) })
	return w.intact, lesions, nil
}

// draw returns the random lesions for each size that a group has. They all differ, so a small network may have fewer than asked.
func (o LesionOptions) draw(groups map[string][]int, all []int) map[int][][]int {
	const triesForEach = 30
	random, wanted := map[int][][]int{}, cmp.Or(o.Random, DefaultRandomLesions)
	for _, neurons := range groups {
		size, rng := len(neurons), seed.Stream(o.Seed, "lesions", len(neurons))
		if random[size] != nil {
			continue
		}
		isDrawn := map[string]bool{}
		for try := 0; len(random[size]) < wanted && try < triesForEach*wanted; try++ {
			drawn := lists.Pick(all, slices.Sorted(slices.Values(graph.Sample(len(all), size, rng))))
			if key := fmt.Sprint(drawn); !isDrawn[key] {
				random[size], isDrawn[key] = append(random[size], drawn), true
			}
		}
	}
	return random
}

// control sums up the random lesions, which have been tried, beside that of some neurons.
func (w *ward) control(random [][]int, neurons []int, own float64) *Control {
	others := lists.Filter(random, func(drawn []int) bool { return !slices.Equal(drawn, neurons) })
	rises := lists.Map(others, func(drawn []int) float64 { return w.tried[fmt.Sprint(drawn)].Rise })
	if len(rises) == 0 {
		return nil
	}
	asBad := lists.Filter(rises, func(rise float64) bool { return rise >= own })
	return &Control{len(rises), floats.Sum(rises) / float64(len(rises)), len(asBad)}
}

// A ward tries lesions on a copy of a network.
type ward struct {
	patient *layers.Network
	circuit *graph.Circuit
	judge   Judge
	// judgeOfOthers, unless it is nil, returns the judge that leaves some neurons' own outputs out.
	judgeOfOthers func(neurons []int) Judge

	intact layers.Score
	shares []layers.Share
	tried  map[string]Lesion
	done   int
	tell   func(done int)
}

func (w *ward) try(ctx context.Context, neurons []int) (_ Lesion, err error) {
	w.tell(w.done)
	w.done++
	key := fmt.Sprint(neurons)
	if l, ok := w.tried[key]; ok {
		return l, nil
	}
	judge, intact, before := w.judge, w.intact, w.shares
	if w.judgeOfOthers != nil {
		judge = w.judgeOfOthers(neurons)
		silence(w.patient, w.circuit, nil)
		if intact, before, err = judge(ctx, w.patient); err != nil {
			return Lesion{}, err
		}
	}
	silence(w.patient, w.circuit, neurons)
	score, shares, err := judge(ctx, w.patient)
	if err != nil {
		return Lesion{}, err
	}
	l := Lesion{Neurons: len(neurons), Score: score, Rise: score.Loss - intact.Loss}
	l.Interval = interval(l.Rise, before, shares)
	w.tried[key] = l
	return l, nil
}

// interval is Student's for the weighted mean of paired differences.
func interval(rise float64, before, after []layers.Share) *[2]float64 {
	var n, squares, weight float64
	for i, share := range before {
		if share.Weight > 0 {
			deviation := after[i].Loss - share.Loss - rise*share.Weight
			n, squares, weight = n+1, squares+deviation*deviation, weight+share.Weight
		}
	}
	if n < 2 {
		return nil
	}
	reach := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * math.Sqrt(squares*n/(n-1)) / weight
	return &[2]float64{rise - reach, rise + reach}
}

// silence gives a network the weights of a circuit, but zero for the edges of some neurons.
func silence(net *layers.Network, c *graph.Circuit, neurons []int) {
	silent := make([]bool, c.Neurons)
	for _, n := range neurons {
		silent[n] = true
	}
	for i, s := range net.Synapses() {
		l, weights := c.Layers[i], s.Weights().Values()
		copy(weights, l.Weights)
		for k, e := range l.Wiring.All() {
			if silent[l.Sources[l.SourceOf(e)]] || silent[l.Targets[e.Target]] {
				weights[k] = 0
			}
		}
	}
}

// groups returns the neurons of each lesion, and all those that a random one is drawn from.
func (o LesionOptions) groups(c *graph.Circuit) (groups map[string][]int, all []int, err error) {
	cells, by := c.Cells(), "neuron"
	if o.Only == nil && slices.ContainsFunc(c.Layers, func(l *graph.Layer) bool { return l.Groups != nil }) {
		by = "group"
	}
	labels, err := cells.Column(cmp.Or(o.By, by))
	if err != nil {
		return nil, nil, err
	}
	candidates := lists.Filter(c.Layers, func(l *graph.Layer) bool { return l.Names != nil })
	if candidates == nil {
		candidates = lists.Filter(c.Budgeted(), func(l *graph.Layer) bool { return l.Steps > 0 || l != c.Layers[len(c.Layers)-1] })
	}
	all = lists.Flat(candidates, func(l *graph.Layer) []int { return l.Targets })
	neurons := all
	if o.Only != nil {
		neurons, err = cells.Select(o.Only...)
	}
	groups = map[string][]int{}
	for _, n := range slices.Compact(slices.Sorted(slices.Values(neurons))) {
		groups[labels[n]] = append(groups[labels[n]], n)
	}
	if err == nil && len(groups) == 0 {
		err = errors.New("the network has no hidden neurons to silence")
	}
	return groups, slices.Compact(slices.Sorted(slices.Values(slices.Concat(all, neurons)))), err
}
