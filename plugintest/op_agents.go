package plugintest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
)

// This file checks the layout Agents, in which each lane has parameters of its own and a kernel may keep its state.

var agentsTarget = ops.ForAgents()

// agentSteps is the number that a population takes from rest.
const agentSteps = 3

// A population has random parameters and inputs, and what the definition makes of them.
type population struct {
	*batch
	keepsState bool
	// constants has the inputs of each lane that are no computed ones.
	constants [][]ops.Tensor
	// inputs and outputs have those of each step, in row-major order.
	inputs, outputs [][]ops.Tensor
}

func (e *example) checkAgents() error {
	k := e.kernelOf(e.node, agentsTarget)
	if k == nil {
		return nil
	}
	e.layouts = append(e.layouts, ops.Agents)
	p := e.newPopulation(k.KeepsState)
	for _, path := range kernel.Paths() {
		if err := check.Safely(func() error { return p.check(path) }); err != nil {
			return fmt.Errorf("path %s: the kernel for agents: %w", path, err)
		}
	}
	return nil
}

func (e *example) newPopulation(keepsState bool) *population {
	size := batchSize{samples: ops.AgentSamples, room: ops.AgentSamples, frames: 1}
	p := &population{batch: &batch{example: e, batchSize: size, in: e.drawInputs(size.samples, 1)}, keepsState: keepsState}
	for range ops.Lanes {
		p.constants = append(p.constants, lists.Map(e.In, p.drawConstant))
	}
	for step := range agentSteps {
		in := e.drawInputs(size.samples, 1)
		switch {
		case keepsState && step == 0:
			clear(in[1].Floats)
		case keepsState:
			in[1] = p.outputs[step-1][1]
		}
		p.inputs, p.outputs = append(p.inputs, in), append(p.outputs, p.eval(in))
	}
	return p
}

// drawConstant returns a copy of one, with other values if it is a parameter.
func (p *population) drawConstant(v *ops.Value) ops.Tensor {
	t := cloneTensor(v.Tensor())
	for k := 0; v.Trains() && k < len(t.Floats); k++ {
		t.Floats[k] *= 0.5 + p.rng.Float32()
	}
	return t
}

// eval takes each sample through the definition, with the constants of its lane.
func (p *population) eval(in []ops.Tensor) []ops.Tensor {
	out := p.newOutputs()
	for sample := range p.samples {
		own := p.sampleOf(p.In, in, sample)
		for i, v := range p.In {
			if !v.IsComputed() {
				own[i] = p.constants[sample%ops.Lanes][i]
			}
		}
		p.Op.Eval(p.sampleOf(p.node.Out, out, sample), own)
	}
	return out
}

// check runs the kernel twice. The second run has more threads, and takes each short cut that the kernel offers.
func (p *population) check(path string) error {
	defer kernel.Use(path)()
	plain, err := p.run(1, false)
	if err != nil {
		return err
	}
	direct, err := p.run(3, true)
	if err == nil && !sameBits(plain, direct) {
		return errors.New("the result has other bits on 3 threads, in place, or by Step")
	}
	return err
}

// An agentsPass is a kernel for agents in guarded memory. Its buffers end in the spare elements.
type agentsPass struct {
	*population
	pass     ops.Pass
	state    *ops.Run
	isDirect bool
	// x and y have nil for a constant, and for a state that the pass keeps.
	x, y    []*guarded
	scratch *guarded
}

const spareFloats = ops.Spare * ops.AgentSamples

// withoutSpare returns a buffer as a kernel gets it.
func withoutSpare(g *guarded) ops.Buffer {
	if g == nil {
		return nil
	}
	return g.Buffer[:len(g.Buffer)-spareFloats]
}

func (p *population) newBuffers(values []*ops.Value) []*guarded {
	buffers := make([]*guarded, len(values))
	for i, v := range values {
		isKept := p.keepsState && i == 1
		if v.IsComputed() && !isKept {
			buffers[i] = newGuarded(v.Floats(ops.AgentSamples, 1) + spareFloats)
		}
	}
	return buffers
}

func (p *population) bind(threads int, isDirect bool) *agentsPass {
	n := p.nodeFor(setup{wanted: p.differentiable()})
	k := p.kernelOf(n, agentsTarget)
	a := &agentsPass{
		population: p, state: &ops.Run{Threads: threads, Samples: ops.AgentSamples}, isDirect: isDirect,
		x: p.newBuffers(n.In), y: p.newBuffers(n.Out), scratch: newGuarded(k.Scratch),
	}
	if k.Sharing == ops.View || k.Sharing == ops.InPlace && isDirect && a.x[0] != nil {
		a.y[0] = a.x[0]
	}
	if k.Sharing == ops.View {
		a.pass = ops.PassFunc(func() {})
		return a
	}
	in, out := lists.Map(a.x, withoutSpare), lists.Map(a.y, withoutSpare)
	a.pass = k.Bind(ops.Memory{In: in, Out: out, Scratch: a.scratch.Values(), Run: a.state})
	if k.Load != nil {
		k.Load(threads)
	}
	if lanewise, ok := a.pass.(ops.Lanewise); ok {
		for _, lane := range p.rng.Perm(ops.Lanes) {
			for i, v := range n.In {
				copy(v.Tensor().Floats, p.constants[lane][i].Floats)
			}
			lanewise.LoadLane(lane)
		}
	}
	return a
}

// run compares each step with the definition, and returns all outputs. Nothing may be left of a step before the rest.
func (p *population) run(threads int, isDirect bool) (results []float32, err error) {
	a := p.bind(threads, isDirect)
	if _, err := a.step(p.in); err != nil {
		return nil, err
	}
	if p.keepsState {
		a.pass.(ops.Stateful).Rest()
	}
	for step, in := range p.inputs {
		out, err := a.step(in)
		if err != nil {
			return nil, err
		}
		for i, y := range out {
			for k, got := range y {
				if want := p.outputs[step][i].Floats[k]; !isNear(got, want, tolerance) {
					return nil, fmt.Errorf("in step %d, element %d of output %d is %v, want %v as from Eval", step, k, i, got, want)
				}
			}
			results = append(results, y...)
		}
	}
	return results, nil
}

// step returns the outputs in row-major order, and nil for a state that the pass keeps.
func (a *agentsPass) step(in []ops.Tensor) ([][]float32, error) {
	buffers := lists.Filter(slices.Concat(a.x, a.y, []*guarded{a.scratch}), func(g *guarded) bool { return g != nil })
	for _, g := range buffers {
		poison(g.Buffer)
	}
	given := make([][]float32, len(a.x))
	for i, g := range a.x {
		if g != nil {
			given[i] = transposed(in[i].Floats, ops.AgentSamples)
			copy(g.Values(), given[i])
		}
	}
	a.forward()
	for i, g := range a.x {
		if g != nil && g != a.y[0] && !sameBits(withoutSpare(g).Values(), given[i]) {
			return nil, errors.New("its Forward changes an input")
		}
	}
	if slices.ContainsFunc(buffers, func(g *guarded) bool { return !g.isIntact(0) }) {
		return nil, errors.New("its Forward writes outside its buffers and their spare elements")
	}
	out := make([][]float32, len(a.y))
	for i, g := range a.y {
		if g != nil {
			out[i] = transposed(withoutSpare(g).Values(), a.node.Out[i].Width())
		}
	}
	return out, a.state.Err
}

func (a *agentsPass) forward() {
	stateful, ok := a.pass.(ops.Stateful)
	if !ok || !a.isDirect {
		a.pass.Forward()
		return
	}
	copy(stateful.Input(), withoutSpare(a.x[0]).Episodes())
	copy(withoutSpare(a.y[0]).Episodes(), stateful.Step())
}

// transposed returns the transpose of a matrix with so many rows.
func transposed(matrix []float32, rows int) []float32 {
	columns, result := len(matrix)/rows, make([]float32, len(matrix))
	for k, v := range matrix {
		result[k%columns*rows+k/columns] = v
	}
	return result
}
