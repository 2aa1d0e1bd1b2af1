package pruning

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/method"
)

// sparseGPT is the one-shot pruning of Frantar and Alistarh 2023. It goes through a layer's sources, and makes up
// for each weight that it removes with those of the later sources, so that the layer's sums change least on some samples.
type sparseGPT struct {
	when             Schedule
	samples, columns int
	damping          float64
	setsBias         bool
}

// SparseGPT returns the pruning of Frantar and Alistarh 2023, which corrects the weights that stay. In training it
// acts after half of the run.
func SparseGPT() Strategy { return newSparseGPT(nil) }

func newSparseGPT(s *method.Settings) sparseGPT {
	return sparseGPT{
		when:     Once(s, 0.5),
		samples:  s.Int("samples", 0, method.AtLeast(0), "the samples that it looks at; 0 is 4096, or 128 with positions or tokens"),
		columns:  s.Int("columns", 128, method.AtLeast(1), "the sources whose edges are chosen together"),
		damping:  s.Float("damping", 0.01, method.Above(0), "the share of the Hessian's mean diagonal that is added to it"),
		setsBias: s.Bool("bias", true, "let the biases make up for the removed weights too"),
	}
}

// Traits implements [Describer].
func (sparseGPT) Traits() Traits { return Traits{NeedsBudget: true, Layerwise: true} }

// Due implements [Strategy].
func (g sparseGPT) Due(c Clock) bool { return Prune{When: g.when}.Due(c) }

// Propose implements [Strategy].
func (g sparseGPT) Propose(v *View) (plan Plan, err error) {
	target := v.target(g.when)
	if target >= v.Edges() {
		return Plan{}, v.checkBudget()
	}
	samples := 4096
	if v.Circuit.HasPositions() {
		samples = 128
	}
	batch := v.Batch(cmp.Or(g.samples, samples))
	solvers, scores := make([]*surgeon, len(v.Layers)), make([][]float32, len(v.Layers))
	for i, l := range v.Layers {
		if solvers[i], err = g.newSurgeon(batch, l, v.Block); err != nil {
			return Plan{}, fmt.Errorf("layer %q: %w", l.Name, err)
		}
		scores[i] = solvers[i].scores(l.Wiring)
	}
	kept, err := v.Top(scores, target)
	for i := 0; i < len(kept) && err == nil; i++ {
		edit := graph.Edit{Layer: v.Layers[i].Name, Remove: marked(v.Layers[i].Wiring, kept[i], false)}
		if !v.Layers[i].Frozen && edit.Remove != nil {
			edit, err = solvers[i].operate(v.alone(), kept[i], g.columns)
		}
		plan.Edits = append(plan.Edits, edit)
	}
	return plan, err
}

// A surgeon prunes one layer. Its matrices have the sources in the order in which it goes through them.
type surgeon struct {
	*graph.Layer
	block        Block
	order, place []int       // the source at each place, and the place of each source
	weights      [][]float32 // of each target, with zeros for the absent edges
	groups       []curvature // one, except in a convolution with groups
	// energy is the mean square of the layer's sums, over all its targets.
	energy float64
}

func (g sparseGPT) newSurgeon(batch graph.Batch, l *graph.Layer, block Block) (*surgeon, error) {
	n := l.Wiring.Sources()
	if err := checkRoom(n, l.Wiring.Targets()); err != nil {
		return nil, err
	}
	inputs, err := inputsOf(batch, l)
	if err != nil {
		return nil, err
	}
	s := &surgeon{Layer: l, block: block, order: lists.Indices(n), place: make([]int, n)}
	slices.SortStableFunc(s.order, func(a, b int) int { return block.column(l, a) - block.column(l, b) })
	for place, source := range s.order {
		s.place[source] = place
	}
	s.weights = slices.Collect(slices.Chunk(make([]float32, l.Wiring.Possible()), n))
	for i, e := range l.Wiring.All() {
		s.weights[e.Target][s.place[e.Source]] = l.Weights[i]
	}
	for own := range slices.Chunk(inputs, n) {
		c, err := curvatureOf(lists.Pick(own, s.order), g.setsBias && l.Bias != nil && !l.Frozen, g.damping)
		if err != nil {
			return nil, err
		}
		s.groups = append(s.groups, c)
	}
	for target, row := range s.weights {
		s.energy += s.group(target).energy(row)
	}
	return s, nil
}

func (s *surgeon) group(target int) *curvature { return &s.groups[target*len(s.groups)/len(s.weights)] }

// scores returns, for each of some edges, the share of the layer's energy that its removal would cost.
func (s *surgeon) scores(edges *graph.Wiring) []float32 {
	scores := make([]float32, edges.Len())
	for i, e := range edges.All() {
		place := s.place[e.Source]
		miss := float64(s.weights[e.Target][place] / s.group(e.Target).factor[place][place])
		scores[i] = float32(miss * miss / cmp.Or(s.energy, 1))
	}
	return scores
}

// operate returns the edit that leaves each run of sources as many edges as are marked in it. It chooses
// those anew when it comes to them, since the corrections have changed their weights by then.
func (s *surgeon) operate(v *View, marks []bool, columns int) (graph.Edit, error) {
	runs := s.runs(columns)
	edges, counts := make([][]graph.Edge, len(runs)-1), make([]int, len(runs)-1)
	for i, e := range s.Wiring.All() {
		k, _ := slices.BinarySearch(runs, s.place[e.Source]+1)
		edges[k-1], counts[k-1] = append(edges[k-1], e), counts[k-1]+count(marks[i:i+1])
	}
	edit := graph.Edit{Layer: s.Name}
	for k := range edges {
		wiring, err := graph.NewWiring(s.Wiring.Sources(), s.Wiring.Targets(), edges[k])
		if err != nil {
			return edit, err
		}
		kept, err := v.top([]pool{{s.Layer, []*graph.Wiring{wiring}}}, [][]float32{s.scores(wiring)}, counts[k])
		if err != nil {
			return edit, err
		}
		s.correct(marked(wiring, kept[0], true), runs[k], runs[k+1])
		edit.Remove = append(edit.Remove, marked(wiring, kept[0], false)...)
	}
	s.finish(&edit)
	return edit, nil
}

// runs returns the places at which each run of sources begins, and then their number. No run divides a block, and
// with a number to keep in each, a run is just one.
func (s *surgeon) runs(columns int) []int {
	if s.block.Keep > 0 {
		columns = 1
	}
	starts := []int{0}
	for place := 1; place < len(s.order); place++ {
		startsBlock := s.block.column(s.Layer, s.order[place]) != s.block.column(s.Layer, s.order[place-1])
		if startsBlock && place-starts[len(starts)-1] >= columns {
			starts = append(starts, place)
		}
	}
	return append(starts, len(s.order))
}

// correct makes all weights between two places zero, but for those of some edges. The later weights make up for each.
func (s *surgeon) correct(kept []graph.Edge, from, to int) {
	stays := make([]bool, len(s.weights)*(to-from))
	for _, e := range kept {
		stays[e.Target*(to-from)+s.place[e.Source]-from] = true
	}
	for target, row := range s.weights {
		factor := s.group(target).factor
		for place := from; place < to; place++ {
			if !stays[target*(to-from)+place-from] && row[place] != 0 {
				blas32.Implementation().Saxpy(len(row)-place, -row[place]/factor[place][place], factor[place][place:], 1, row[place:], 1)
				row[place] = 0
			}
		}
	}
}

// finish gives an edit the new weights, and the biases that keep the mean of each sum.
func (s *surgeon) finish(edit *graph.Edit) {
	edit.Set = make([]float32, len(s.Weights))
	if s.groups[0].means != nil {
		edit.Bias = slices.Clone(s.Bias)
	}
	for i, e := range s.Wiring.All() {
		place := s.place[e.Source]
		if edit.Set[i] = s.weights[e.Target][place]; edit.Bias != nil {
			edit.Bias[e.Target] += (s.Weights[i] - edit.Set[i]) * s.group(e.Target).means[place]
		}
	}
}
