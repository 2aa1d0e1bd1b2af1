package layers

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A recurrentReverse is backpropagation through time.
type recurrentReverse struct {
	*recurrentPass
	dy, dx   []lanes
	gradient kernel.Gradient
	bptt     kernel.BPTT
	sums     *kernel.RowSums

	// For each team: the gradients of two neighboring steps, and the sum over all steps.
	this, later, total []lanes
	// noted, while it is not nil, gets each group's gradient of the sums at each step.
	noted [][]lanes
}

func (p *recurrentPass) reverse() reversePass {
	return &recurrentReverse{
		recurrentPass: p, sums: kernel.NewRowSums(p.neurons, p.tiles),
		dx:   make([]lanes, p.tiles*len(p.InputNeurons)*p.frames(p.Sequence)),
		this: kernel.NewTiles(p.tiles, p.neurons), later: kernel.NewTiles(p.tiles, p.neurons), total: make([]lanes, p.tiles*p.neurons),
	}
}

func (r *recurrentReverse) backward(s *scope, grads [][]float32, dy, _, _ []lanes) {
	r.dy = dy
	if r.weights.Frozen { // a reservoir needs no gradient for its edges
		clear(grads[0])
		r.gradientOf(s, nil, nil)
	} else {
		r.gradientOf(s, grads[0], r.matrix)
	}
	if r.bias != nil {
		r.sums.Sum(grads[1])
	}
}

// gradientOf runs the backward pass, with the weight gradient for the edges of m, if any.
func (r *recurrentReverse) gradientOf(s *scope, grad []float32, m *kernel.Matrix) {
	if m == r.matrix && !m.Dense() && !r.Clamp && !r.EveryStep {
		r.bptt.Load(s.threads, m, r.weights.values, r.teams)
		r.eachGroup(s, r.unrollFused)
		r.bptt.Sum(s.threads, grad)
		return
	}
	r.product.LoadTransposed(s.threads)
	if m != nil {
		r.gradient.Reset(m, r.teams)
		defer r.gradient.Sum(s.threads, grad)
	}
	r.eachGroup(s, func(g group) { r.unroll(g, m != nil) })
}

// begin returns a group's workspaces and gradients, cleared where they are sums.
func (r *recurrentReverse) begin(g group) (this, later, total, dy, dx []lanes) {
	own := func(workspace []lanes) []lanes { return kernel.Tile(workspace, r.span*r.neurons, g.team) }
	this, later, total, dy, dx = own(r.this), own(r.later), own(r.total), r.of(g, r.dy), r.of(g, r.dx)
	clear(this)
	clear(total)
	return this, later, total, dy, dx
}

// finish hands the sum over all steps to the bias, and to an input that is constant.
func (r *recurrentReverse) finish(g group, total, dx []lanes) {
	if !r.Clamp && !r.Sequence && !r.fixedInput {
		r.exchange(total, dx, r.InputNeurons, 1, func(_ int, dz, dx *lanes) { *dx = *dz })
	}
	parallel.ForCuts(g.threads, r.span, r.neurons*kernel.Width, func(t int, c parallel.Cut) {
		r.sums.SetTile(g.number*r.span+t, kernel.Tile(total, r.neurons, t), c)
	})
}

// unrollFused is unroll for the usual case, in which nothing enters between two
// steps' gradients, so that one kernel can do a whole step.
func (r *recurrentReverse) unrollFused(g group) {
	this, later, total, dy, dx := r.begin(g)
	r.exchange(this, dy, r.OutputNeurons, r.Steps, func(_ int, dh, dy *lanes) { *dh = *dy })
	r.throughActivation(g, this, total, r.state(g, r.Steps))
	bySample, inAll := total, []lanes(nil)
	if r.act == kernel.Tanh && (r.fixedInput || r.Sequence) { // only the bias needs the total
		bySample, inAll = nil, total
	}
	for step := r.Steps; step >= 1; step-- {
		if r.Sequence {
			r.exchange(this, dx, r.InputNeurons, step, func(_ int, dz, dx *lanes) { *dx = *dz })
		}
		this, later = later, this
		if step > 1 {
			r.bptt.Step(g.threads, g.team, this, bySample, later, r.state(g, step-1), r.act)
		}
	}
	r.bptt.Finish(g.threads, g.team, inAll)
	r.finish(g, total, dx)
}

func (r *recurrentReverse) unroll(g group, withEdges bool) {
	this, later, total, dy, dx := r.begin(g)
	clear(dx)
	for step := r.Steps; step >= 1; step-- {
		// this holds the gradient of the step's state, and then of its sums.
		if r.EveryStep || step == r.Steps {
			r.exchange(this, dy, r.OutputNeurons, step, func(_ int, dh, dy *lanes) { add(dh, dy) })
		}
		r.throughActivation(g, this, total, r.state(g, step))
		if r.noted != nil {
			r.noted[g.number*r.Steps+step-1] = slices.Clone(this)
		}
		// The later step's edges wait until now, when their sources are in the cache.
		if withEdges && step < r.Steps {
			r.gradient.Add(g.threads, g.team, later, r.state(g, step))
		}
		if r.Sequence && !r.Clamp {
			r.exchange(this, dx, r.InputNeurons, step, func(_ int, dz, dx *lanes) { *dx = *dz })
		}
		this, later = later, this
		if step > 1 || r.Clamp {
			r.product.MulTransposed(g.threads, this, later)
		}
		if r.Clamp { // the input replaced these neurons' state, so their gradient is its
			r.exchange(this, dx, r.InputNeurons, step, func(_ int, dh, dx *lanes) {
				add(dx, dh)
				*dh = lanes{}
			})
		}
	}
	if r.Clamp && withEdges {
		r.gradient.Add(g.threads, g.team, later, r.state(g, 0))
	}
	r.finish(g, total, dx)
}

// throughActivation takes a gradient back through the activation, and adds it to the total.
func (r *recurrentReverse) throughActivation(g group, grad, total, state []lanes) {
	const stretch = 96 // neurons whose three operands fit the L1 cache
	parallel.For(g.threads, (len(grad)+stretch-1)/stretch, func(i int) {
		from, to := i*stretch, min((i+1)*stretch, len(grad))
		r.act.Backward(grad[from:to], grad[from:to], state[from:to])
		sum := kernel.Floats(total[from:to])
		kernel.Add(sum, sum, kernel.Floats(grad[from:to]))
	})
}

func add(sum, x *lanes) { kernel.Add(sum[:], sum[:], x[:]) }

func (r *recurrentReverse) inputs(s *scope, dx []lanes) { copyTiles(s.threads, dx, r.dx) }

func (r *recurrentReverse) deltas(s *scope) [][]float32 {
	r.noted = make([][]lanes, r.tiles/r.span*r.Steps)
	defer func() { r.noted = nil }()
	r.gradientOf(s, nil, nil)
	return r.bySteps(s, func(g group, step int) []lanes { return r.noted[g.number*r.Steps+step-1] })
}
