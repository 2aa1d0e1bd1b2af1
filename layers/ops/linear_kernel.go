package ops

import (
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// Kernel implements [Fast].
func (op Linear) Kernel(n *Node, t Target) *Kernel {
	switch isQuantized := n.In[Weights].Tensor().Quantizer != nil; {
	case t.Layout == Rows:
		return op.inRows(n, t)
	case isQuantized && t.Layout == Tiles && len(op.Driven) == 0:
		return op.inIntegerTiles(n, t)
	case isQuantized:
		return nil
	case t.Layout == Tiles, t.Layout == Nonzeros && len(op.Driven) == 0:
		return op.inTiles(n, t)
	case t.Layout == Agents:
		return t.products.kernel(n)
	}
	return nil
}

func (op Linear) inRows(n *Node, t Target) *Kernel {
	weights := n.In[Weights].Tensor()
	targets, sources := weights.Shape[0], weights.Shape[1]
	var product interface {
		Scratch() int
		Mul(y, x, scratch []float32)
	}
	if bias := biasOf(n.In[Bias], targets); weights.Quantizer != nil {
		product = kernel.NewIntegerSoloProduct(weights.integers(), bias)
	} else {
		product = kernel.NewSoloProduct(weights.matrix(), weights.Floats, bias)
	}
	return &Kernel{Scratch: product.Scratch(), Bind: func(m Memory) Pass {
		y, x, after := m.Out[0].Values(), m.In[0].Values(), newActivator(op.Activation, t, m)
		return PassFunc(func() {
			for row := range len(y) / targets { // in this order, since a product writes beyond its result
				sums := y[row*targets:][:targets]
				product.Mul(sums, x[row*sources:][:sources], m.Scratch)
				for i, target := range op.Driven {
					sums[target] += m.In[Drive].Values()[row*len(op.Driven)+i]
				}
			}
			after.act.Apply(after.y)
		})
	}}
}

// A linearKernel takes each place along the axes before the last as one more tile.
type linearKernel struct {
	op               Linear
	target           Target
	weights, bias    *Value
	inType, outType  Type
	sources, targets int
	product          kernel.Product
	blocks           kernel.BlockProduct
}

func (op Linear) inTiles(n *Node, t Target) *Kernel {
	shape := n.In[Weights].Fixed()
	k := &linearKernel{
		op: op, target: t, weights: n.In[Weights], bias: n.In[Bias],
		inType: n.In[0].Type, outType: n.Out[0].Type, sources: shape[1], targets: shape[0],
	}
	holds := op.Activation.holds(n, t)
	if t.Backward {
		holds += t.floats(n.Out[0])
	}
	return &Kernel{Load: k.load, Bind: k.bind, Holds: holds, KeepsInputs: true, KeepsOutputs: true, EndsInTiles: true}
}

func (k *linearKernel) load(threads int) {
	weights := k.weights.Tensor()
	k.product.Load(threads, weights.matrix(), weights.Floats)
	k.blocks.Load(weights.matrix(), weights.Floats, k.bias.Tensor().Floats)
}

type linearPass struct {
	*linearKernel
	run         *Run
	after       *activator
	x, y, drive []vector

	dz                []vector // the gradient before the activation
	sums              *kernel.RowSums
	gradient, probing kernel.Gradient
}

func (k *linearKernel) bind(m Memory) Pass {
	p := &linearPass{linearKernel: k, run: m.Run, after: newActivator(k.op.Activation, k.target, m), y: m.Out[0].vectors()}
	if k.target.Layout == Tiles {
		p.x = m.In[0].vectors()
	}
	if len(k.op.Driven) > 0 {
		p.drive = m.In[Drive].vectors()
	}
	return p
}

func (p *linearPass) Forward() {
	applied, bias := p.after.fused(), p.bias.Tensor().Floats
	if p.drive != nil {
		applied = kernel.Identity
	}
	var slopes []vector
	if p.x != nil && p.after.keepsSlopes && !p.after.watchesKinks() && p.drive == nil {
		slopes, applied = p.after.slopes, p.after.act
	}
	switch {
	case p.x == nil:
		p.product.MulNonzeros(p.run.Threads, p.y, p.run.Nonzeros, bias, applied)
	case p.blocks.IsLoaded():
		p.blocks.Mul(p.run.Threads, p.y, slopes, p.x, applied)
	case slopes != nil:
		p.product.MulTangent(p.run.Threads, p.y, slopes, p.x, bias, applied)
	default:
		p.product.Mul(p.run.Threads, p.y, p.x, nil, bias, applied)
	}
	for i := range p.drive {
		sum := &p.y[p.drivenBy(i)]
		add(sum, &p.drive[i])
	}
	p.after.finish(applied)
}

// drivenBy returns the place in the output that a vector of the drive goes to.
func (p *linearPass) drivenBy(i int) int {
	return i/len(p.op.Driven)*p.targets + p.op.Driven[i%len(p.op.Driven)]
}

func add(sum, x *vector) { kernel.Add(sum[:], sum[:], x[:]) }

func (p *linearPass) Backward(dIn, dOut [][]float32) {
	if p.x != nil && p.drive == nil && !p.run.Examining && p.product.ReversesByTile(len(p.y)/p.targets) {
		p.backwardByTile(dIn, vectorsOf(dOut[0]))
	} else {
		p.backwardByStage(dIn, dOut)
	}
}

// backwardByTile is for a batch that would not stay in the cache from one stage to the next.
func (p *linearPass) backwardByTile(dIn [][]float32, dy []vector) {
	if p.sums == nil {
		p.sums = kernel.NewRowSums(p.targets, len(p.y)/p.targets)
	}
	delta := func(t int, room []vector) []vector {
		if p.after.act == kernel.Identity {
			return kernel.Tile(dy, p.targets, t)
		}
		p.after.backwardInto(room, dy, t*p.targets)
		return room
	}
	p.product.Reverse(p.run.Threads, kernel.ProductGradients{
		Delta: delta, Reads: [2][]vector{dy, p.after.readBackward()},
		X: p.x, DX: vectorsOf(dIn[0]), Weights: dIn[Weights], Edges: &p.gradient, Rows: p.sums,
	})
	if dIn[Bias] != nil {
		p.sums.Sum(dIn[Bias])
	}
}

// backwardByStage takes each gradient from the whole batch, and keeps that of the sums.
func (p *linearPass) backwardByStage(dIn, dOut [][]float32) {
	if p.dz == nil {
		p.dz, p.sums = make([]vector, len(p.y)), kernel.NewRowSums(p.targets, len(p.y)/p.targets)
	}
	dy := vectorsOf(dOut[0])
	p.run.eachTile(p.dz, p.targets, func(t int, c parallel.Cut) {
		from, to := p.sums.Range(c)
		p.after.backwardPart(p.dz, dy, t*p.targets+from, t*p.targets+to)
		p.sums.SetTile(t, kernel.Tile(p.dz, p.targets, t), c)
	})
	if dIn[Weights] != nil {
		p.edgeGradient(&p.gradient, dIn[Weights], p.weights.Tensor().matrix())
	}
	if dIn[Bias] != nil {
		p.sums.Sum(dIn[Bias])
	}
	if dIn[0] != nil {
		p.product.LoadTransposed(p.run.Threads)
		p.product.MulTransposed(p.run.Threads, vectorsOf(dIn[0]), p.dz)
	}
	if p.drive == nil {
		return
	}
	dDrive := vectorsOf(dIn[Drive])
	for i := range dDrive {
		dDrive[i] = p.dz[p.drivenBy(i)]
	}
}

func (p *linearPass) edgeGradient(g *kernel.Gradient, grad []float32, m *kernel.Matrix) {
	if p.x == nil {
		p.run.Nonzeros.Gradient(p.run.Threads, grad, m, p.dz)
		return
	}
	g.Compute(p.run.Threads, grad, m, p.dz, p.x)
}

func (p *linearPass) GradientOf(edges *graph.Wiring) []float32 {
	grad := make([]float32, edges.Len())
	p.edgeGradient(&p.probing, grad, p.weights.Tensor().matrixFor(edges))
	return grad
}

func (p *linearPass) Values(of Side) [][]float32 {
	switch {
	case of == Targets:
		return p.run.ByNeuron(p.outType, p.target, kernel.Floats(p.y))
	case of == Deltas:
		return p.run.ByNeuron(p.outType, p.target, kernel.Floats(p.dz))
	case p.x != nil:
		return p.run.ByNeuron(p.inType, p.target, kernel.Floats(p.x))
	}
	features := lists.Map(lists.Indices(p.sources), func(int) []float32 { return make([]float32, p.run.Samples) })
	for sample := range p.run.Samples {
		columns, values := p.run.Nonzeros.Sample(sample)
		for i, c := range columns {
			features[c][sample] = values[i]
		}
	}
	return features
}
