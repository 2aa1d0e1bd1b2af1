package plan

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// definition returns the kernel in rows that runs an op's Eval and, if it has one, its Grad.
func definition(n *ops.Node, t ops.Target) *ops.Kernel {
	return &ops.Kernel{KeepsInputs: true, KeepsOutputs: true, Bind: func(m ops.Memory) ops.Pass {
		p := &definitionPass{node: n, frames: t.Frames, memory: m}
		if op, ok := n.Op.(ops.Differentiable); ok {
			return differentiablePass{p, op}
		}
		return p
	}}
}

// A differentiablePass has a method in place of a closure, which the linker drops with each Grad where nothing trains.
type differentiablePass struct {
	*definitionPass
	op ops.Differentiable
}

func (p differentiablePass) Backward(dIn, dOut [][]float32) { p.backward(p.op, dIn, dOut) }

type definitionPass struct {
	node   *ops.Node
	frames int
	memory ops.Memory
	// hasFailed says that the op refused the last inputs.
	hasFailed bool
}

// A part is some samples of a batch that Eval takes at once, with so many frames each.
type part struct{ first, samples, frames int }

// parts returns the whole batch or, if some sequence has ended, each at its own length. So Eval never sees padding.
func (p *definitionPass) parts() (parts []part) {
	run := p.memory.Run
	if !slices.ContainsFunc(p.node.In, isSequence) || p.node.MixesSamples() || !p.hasPadding() {
		return []part{{samples: run.Samples, frames: p.frames}}
	}
	hasSummary := slices.ContainsFunc(p.node.Out, func(v *ops.Value) bool { return !v.HasTime() })
	for sample := range run.Samples {
		if frames := run.Length(sample, p.frames); frames > 0 || hasSummary {
			parts = append(parts, part{sample, 1, frames})
		}
	}
	return parts
}

func isSequence(v *ops.Value) bool { return v.IsComputed() && v.HasTime() }

func (p *definitionPass) hasPadding() bool {
	run := p.memory.Run
	for sample := range min(run.Samples, len(run.Extents)) {
		if run.Length(sample, p.frames) < p.frames {
			return true
		}
	}
	return false
}

// tensors returns those of some values, with a part of each computed one in its buffer.
func (p *definitionPass) tensors(of part, values []*ops.Value, buffers []ops.Buffer) []ops.Tensor {
	tensors := make([]ops.Tensor, len(values))
	for i, v := range values {
		if v.IsComputed() {
			tensors[i] = buffers[i][v.Floats(of.first, p.frames):].Tensor(v.Type, of.samples, of.frames)
		} else {
			tensors[i] = v.Tensor()
		}
	}
	return tensors
}

// gradients returns tensors like those of some values, with a part of their gradients for elements.
func (p *definitionPass) gradients(of part, values []*ops.Value, like []ops.Tensor, all [][]float32) []ops.Tensor {
	tensors := lists.Map(like, func(t ops.Tensor) ops.Tensor { return ops.Tensor{Shape: t.Shape, Wiring: t.Wiring} })
	for i, gradient := range all {
		if gradient == nil {
			continue
		}
		if values[i].IsComputed() {
			gradient = gradient[values[i].Floats(of.first, p.frames):]
		}
		tensors[i].Floats = gradient[:len(like[i].Floats)]
	}
	return tensors
}

func (p *definitionPass) Forward() {
	n, m := p.node, p.memory
	if p.hasPadding() { // which must be finite for the gradients of later steps
		for _, y := range m.Out {
			clear(y.Values())
		}
	}
	p.hasFailed = false
	for _, part := range p.parts() {
		if err := n.Eval(p.tensors(part, n.Out, m.Out), p.tensors(part, n.In, m.In)); err != nil {
			p.hasFailed = true
			m.Run.Fail(err)
			return
		}
	}
}

func (p *definitionPass) backward(op ops.Differentiable, dIn, dOut [][]float32) {
	for _, gradient := range dIn {
		clear(gradient)
	}
	if p.hasFailed {
		return
	}
	n, m := p.node, p.memory
	for _, part := range p.parts() {
		in, out := p.tensors(part, n.In, m.In), p.tensors(part, n.Out, m.Out)
		op.Grad(p.gradients(part, n.In, in, dIn), p.gradients(part, n.Out, out, dOut), in, out)
	}
}
