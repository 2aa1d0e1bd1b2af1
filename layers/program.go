package layers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// A Program is a network's Gorgonia graph, from a batch to the gradients of its
// loss, compiled for the tape machine. It is what package train runs. It
// follows the network through rewiring and freezing.
type Program struct {
	net     *Network
	batch   int
	threads int
	seed    uint64

	built    *built // the variants are for these two
	frozen   []bool
	variants map[variant][]*part
	examined examination
	lessons  *lessons // or nil

	set  *samples.Set // of the last run
	feed feed
}

// A variant is one of the forms that a program takes. Stock ops need one for each number of samples.
type variant struct {
	feed
	samples                  int
	gradients, watch, halves bool
}

// Compile returns the program for batches of up to the given size, on at most
// the given number of threads; 0 means all. The seed goes into dropout.
func (n *Network) Compile(batch, threads int, randomSeed uint64) (*Program, error) {
	if batch < 1 {
		return nil, fmt.Errorf("the batch size is %d, want at least 1", batch)
	}
	p := &Program{net: n, batch: batch, threads: parallel.Threads(threads), seed: randomSeed}
	if err := p.follow(); err != nil {
		return nil, err
	}
	// The graph is built here to check it, with the feed that takes the least memory.
	least := plainFeed
	if plan.TakesNonzeros(p.built.Graph) {
		least.layout = ops.Nonzeros
	}
	if _, err := p.parts(batch, least, true, false); err != nil {
		return nil, err
	}
	if least != plainFeed {
		clear(p.variants)
	}
	return p, nil
}

// SetThreads changes the most threads that it runs on, which has no effect on the results. 0 means all.
func (p *Program) SetThreads(threads int) { p.threads = parallel.Threads(threads) }

// follow drops the variants if the network's graph or what is frozen has changed.
func (p *Program) follow() error {
	b, err := p.net.build()
	if err != nil {
		return err
	}
	params := p.net.body.params
	if b != p.built || !slices.EqualFunc(params, p.frozen, func(p *Param, was bool) bool { return p.Frozen == was }) {
		p.built, p.variants, p.set = b, map[variant][]*part{}, nil
		p.frozen = lists.Map(params, func(p *Param) bool { return p.Frozen })
	}
	return nil
}

// halvesUpTo is the number of edges up to which a second copy of their gradient costs less than threads meeting at each layer.
const halvesUpTo = 1 << 17

// runsInHalves reports whether each half of a batch is to go through the network on its own. That pays while the network
// is small and sparse. A layer then takes a few microseconds, and it costs about as much for two cores to meet.
func (p *Program) runsInHalves() bool {
	if !p.built.isFeedForward || p.batch <= kernel.Width || inTiles(p.net.loss) == nil {
		return false
	}
	edges := 0
	for _, s := range p.net.synapses {
		edges += s.wiring.Len()
		if edges > halvesUpTo || s.wiring.Len() > halvesUpTo/16 && s.sparse.RunsDense() {
			return false
		}
	}
	return true
}

// parts returns those of the variant for some rows: the whole batch, or its two halves.
func (p *Program) parts(rows int, f feed, gradients, examining bool) ([]*part, error) {
	v := variant{feed: f, samples: p.batch, gradients: gradients, halves: !examining && p.runsInHalves()}
	if p.built.hasOpaque || inTiles(p.net.loss) == nil {
		v.samples, v.watch = rows, examining
	}
	if parts := p.variants[v]; parts != nil {
		return parts, nil
	}
	sizes := []int{v.samples}
	if v.halves {
		first := kernel.Tiles(v.samples) / 2 * kernel.Width
		sizes = []int{first, v.samples - first}
	}
	var parts []*part
	for i, size := range sizes {
		own, err := p.newPart(v, i*sizes[0], size)
		if err != nil {
			return nil, err
		}
		parts = append(parts, own)
	}
	p.variants[v] = parts
	return parts, nil
}

// Run computes the score of the given samples of a set, and the gradient of
// their mean loss, which [Param.Grad] then returns for each parameter that is
// not frozen. The number of the step decides what dropout drops.
func (p *Program) Run(set *samples.Set, rows []int, step int) (Score, error) {
	p.examined.last = nil
	whole, err := p.run(set, rows, step, true, mode{})
	if err != nil {
		return Score{}, err
	}
	return whole.tally.score(), nil
}

// Batch returns some samples of a set for a plug-in to examine, as the given step would see them.
func (p *Program) Batch(set *samples.Set, rows []int, step int) graph.Batch {
	run := func(gradients bool, m mode) (*machine, error) {
		whole, err := p.run(set, rows, step, gradients, m)
		if err != nil {
			return nil, err
		}
		return &whole.machine, nil
	}
	return &batch{size: len(rows), synapses: p.net.synapses, examination: &p.examined, run: run}
}

// Evaluated is [Program.Batch] with the network as it predicts: without dropout, and with its running statistics.
func (p *Program) Evaluated(set *samples.Set, rows []int) graph.Batch {
	b := p.Batch(set, rows, 0).(*batch)
	b.mode.predicts = true
	return b
}

// run returns the first part, which then has the tally and the gradients of the whole batch.
func (p *Program) run(set *samples.Set, rows []int, step int, gradients bool, m mode) (*part, error) {
	if err := cmp.Or(p.net.fits(set), p.follow()); err != nil {
		return nil, err
	}
	if len(rows) < 1 || len(rows) > p.batch {
		return nil, fmt.Errorf("the batch has %d samples, want 1 to %d", len(rows), p.batch)
	}
	if slices.Min(rows) < 0 || slices.Max(rows) >= set.Len() {
		return nil, fmt.Errorf("the batch has samples %d to %d, want 0 to %d", slices.Min(rows), slices.Max(rows), set.Len()-1)
	}
	if set != p.set {
		p.set, p.feed = set, feedOf(p.built.Graph, set)
	}
	if p.lessons != nil {
		if err := p.lessons.prepare(set, rows); err != nil {
			return nil, err
		}
	}
	parts, err := p.parts(len(rows), p.feed, gradients, m.Examining)
	if err != nil {
		return nil, err
	}
	if len(parts) > 1 && len(rows) <= parts[1].first {
		parts = parts[:1]
	}
	scored := float64(len(rows))
	if p.net.EveryStep() {
		scored = scoredSteps(set, rows)
	} else if set.Tokens() > 0 {
		scored = float64(set.ScoredTokens(rows))
	}
	judge := judgeOf(p.net.loss, set)
	parallel.For(p.threads, len(parts), func(i int) {
		own := parts[i]
		own.scope.Threads = max(1, p.threads/len(parts))
		own.result.judge, own.result.divisor = judge, scored
		own.err = own.runRows(set, rows[own.first:min(own.first+own.size, len(rows))], step, m)
	})
	whole := parts[0]
	if err := cmp.Or(whole.err, parts[len(parts)-1].err); err != nil {
		return nil, whole.publish(err)
	}
	p.join(parts, scored)
	return whole, whole.publish(nil)
}

// mostAdders is the number of threads that adding up two small gradients is worth.
const mostAdders = 4

// join adds the tallies and gradients of further parts to the first. Each has divided its gradient by the number of
// scored samples. A loss with weights wants their sum there, which is known only now.
func (p *Program) join(parts []*part, scored float64) {
	whole := parts[0]
	for _, other := range parts[1:] {
		whole.tally = total([]tally{whole.tally, other.tally})
		adders := min(p.threads, mostAdders)
		parallel.For(adders, adders, func(i int) {
			c := parallel.Cut{Index: i, Of: adders}
			for k, grad := range whole.gradients {
				kernel.Add(parallel.Slice(grad, c), parallel.Slice(grad, c), parallel.Slice(other.gradients[k], c))
			}
		})
	}
	whole.correction = float32(scored / cmp.Or(whole.tally.weight, scored))
	for i := 0; whole.correction != 1 && i < len(whole.gradients); i++ {
		scale(whole.gradients[i], whole.correction)
	}
}

func scale(values []float32, factor float32) {
	for i := range values {
		values[i] *= factor
	}
}
