package ops

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// Kernel implements [Fast].
func (op Binary) Kernel(n *Node, t Target) *Kernel {
	isAlike := func(v *Value) bool { return v.IsComputed() && v.Equal(n.Out[0].Type) }
	if op.Operator == Add && isAlike(n.In[0]) && isAlike(n.In[1]) && t.isAnyOf(Rows, Tiles, Planes, Agents) {
		whole := func(b Buffer) []float32 { return kernel.Floats(b.vectors()) }
		return &Kernel{Sharing: InPlace, PassesGradient: true, Bind: func(m Memory) Pass {
			return PassFunc(m.Run.Add(whole(m.Out[0]), whole(m.In[0]), whole(m.In[1])))
		}}
	}
	// Spare lanes must stay finite for the gradients of later steps.
	mayBeUndefined := op.Operator == Power || (op.Operator == Divide || op.Operator == Remainder) && n.In[1].IsComputed()
	if !t.isAnyOf(Rows, Tiles, Planes) || t.Backward && mayBeUndefined {
		return nil
	}
	k := &Kernel{KeepsInputs: true}
	if isAlike(n.In[0]) && !t.Backward {
		k.Sharing = InPlace
	}
	w, values := t.broadcastWalk(n), n.In
	k.Bind = func(m Memory) Pass {
		p := &binaryPass{op: op, walk: w, run: m.Run, y: m.Out[0].Values()}
		for i, v := range values {
			if p.x[i] = v.Tensor().Floats; v.IsComputed() {
				p.x[i] = m.In[i].Values()
			}
		}
		if p.task = p.forward; t.Layout == Planes {
			p.node = n
		}
		return p
	}
	return k
}

// broadcastWalk goes through a node's output and its inputs, as the target stores them.
func (t Target) broadcastWalk(n *Node) *walk {
	rank := len(n.Out[0].Dims)
	shape := t.stored(n.Out[0], rank)
	return newWalk(shape, lists.Map(slices.Concat(n.Out, n.In), func(v *Value) []int {
		own := t.stored(v, rank)
		if t.Layout != Planes || v.IsComputed() {
			return broadcastStrides(own, shape)
		}
		own[1], own[2] = own[2], own[1] // a constant does not lie in planes
		strides := broadcastStrides(own, own)
		strides[1], strides[2] = strides[2], strides[1]
		return strides
	})...)
}

type binaryPass struct {
	op Binary
	*walk
	run  *Run
	y    []float32
	x    [2][]float32
	task func(int, parallel.Cut)
	// node is nil unless the pass is in planes, where it walks only through the groups that have samples.
	node   *Node
	groups int
}

func (p *binaryPass) Forward() {
	if groups := kernel.Groups(p.run.Samples); p.node != nil && groups != p.groups {
		p.groups, p.walk = groups, Target{Layout: Planes, Samples: groups * kernel.Depth(), Frames: 1}.broadcastWalk(p.node)
	}
	parallel.ForCuts(p.run.Threads, 1, len(p.y), p.task)
}

func (p *binaryPass) forward(_ int, cut parallel.Cut) {
	c, n, steps := p.over(cut.Range(p.lines())), p.line.length, p.line.steps
	vectorized := lineKernels[lineKind{p.op.Operator, steps[1], steps[2]}]
	if vectorized == nil {
		combine(p.walk, c, p.y, p.x[0], p.x[1], operators[p.op.Operator].floats)
		return
	}
	for ; c.left > 0; p.advance(&c) {
		vectorized(p.y[c.at[0]:][:n], p.x[0][c.at[1]:], p.x[1][c.at[2]:])
	}
}

// A lineKind is an operator, and the step of each input: 1, or 0 for one that stays the same along a line.
type lineKind struct {
	operator Operator
	a, b     int
}

// lineKernels has those that are worth more than a call for each element. They round as the definition does.
var lineKernels = map[lineKind]func(y, a, b []float32){
	{Add, 1, 1}:      func(y, a, b []float32) { kernel.Add(y, a[:len(y)], b[:len(y)]) },
	{Add, 1, 0}:      func(y, a, b []float32) { kernel.Line(y, a, 1, b[0]) },
	{Add, 0, 1}:      func(y, a, b []float32) { kernel.Line(y, b, 1, a[0]) },
	{Subtract, 1, 0}: func(y, a, b []float32) { kernel.Line(y, a, 1, -b[0]) },
	{Subtract, 0, 1}: func(y, a, b []float32) { kernel.Line(y, b, -1, a[0]) },
	{Multiply, 1, 1}: kernel.Times,
	{Multiply, 1, 0}: func(y, a, b []float32) { kernel.Line(y, a, b[0], 0) },
	{Multiply, 0, 1}: func(y, a, b []float32) { kernel.Line(y, b, a[0], 0) },
}

func (p *binaryPass) Backward(dIn, dOut [][]float32) {
	for side, dx := range dIn {
		switch {
		case dx == nil:
		case len(dx) < len(p.y): // several lines add to one element, in their order
			clear(dx)
			p.addGradient(p.all(), side, dx, dOut[0])
		case p.op.Operator == Add:
			p.run.Copy(dx, dOut[0])
		default:
			clear(dx)
			parallel.ForCuts(p.run.Threads, 1, len(p.y), func(_ int, cut parallel.Cut) {
				p.addGradient(p.over(cut.Range(p.lines())), side, dx, dOut[0])
			})
		}
	}
}

func (p *binaryPass) addGradient(c cursor, side int, dx, dy []float32) {
	n, steps := p.line.length, p.line.steps
	add := lineGradients[lineKind{p.op.Operator, steps[1+side], steps[2-side]}]
	if add == nil {
		p.op.addGradient(p.walk, c, side, dx, dy, p.x[0], p.x[1])
		return
	}
	for other := p.x[1-side]; c.left > 0; p.advance(&c) {
		add(dx[c.at[1+side]:], dy[c.at[0]:][:n], other[c.at[2-side]:])
	}
}

// lineGradients add to the gradient of one input, given the other. Their kinds have that one's step first.
var lineGradients = map[lineKind]func(dx, dy, other []float32){
	{Add, 0, 1}:      func(dx, dy, _ []float32) { dx[0] += sumOf(dy) },
	{Multiply, 0, 1}: func(dx, dy, other []float32) { dx[0] += dotOf(dy, other) },
	{Multiply, 1, 0}: func(dx, dy, other []float32) {
		dx, factor := dx[:len(dy)], other[0]
		for i, g := range dy {
			dx[i] += float32(g * factor)
		}
	},
	{Multiply, 1, 1}: func(dx, dy, other []float32) {
		dx, other = dx[:len(dy)], other[:len(dy)]
		for i, g := range dy {
			dx[i] += float32(g * other[i])
		}
	},
}

// sumOf and dotOf keep four sums, so that an addition need not wait for the one before.
func sumOf(x []float32) float32 {
	var a, b, c, d float32
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
	}
	for _, v := range x {
		a += v
	}
	return a + b + (c + d)
}

func dotOf(x, y []float32) float32 {
	var a, b, c, d float32
	for y = y[:len(x)]; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		a, b, c, d = a+x[0]*y[0], b+x[1]*y[1], c+x[2]*y[2], d+x[3]*y[3]
	}
	for i, v := range x {
		a += v * y[i]
	}
	return a + b + (c + d)
}
