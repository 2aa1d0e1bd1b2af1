package layers

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Program is a network's Gorgonia graph, from a batch to the gradients of its
// loss, compiled for the tape machine. It is what package train runs. It
// follows the network through rewiring and freezing.
type Program struct {
	net   *Network
	batch int
	scope *scope
	score Score

	run         func() error
	x, targets  []lanes
	attachments []*attachment
	bindings    []binding
}

// A binding is a parameter as the graph knows it.
type binding struct {
	param  *Param
	value  *tensor.Dense
	frozen bool
}

// Compile returns the program for batches of up to the given size, on at most
// the given number of threads; 0 means all. The seed goes into dropout.
func (n *Network) Compile(batch, threads int, randomSeed uint64) (*Program, error) {
	if batch < 1 {
		return nil, fmt.Errorf("the batch size is %d, want at least 1", batch)
	}
	if err := n.checkMemory(batch); err != nil {
		return nil, err
	}
	p := &Program{net: n, batch: batch, scope: &scope{threads: parallel.Threads(threads), owned: true, seed: randomSeed}}
	return p, p.build()
}

// building guards Gorgonia's own global state, which Grad changes.
var building sync.Mutex

func (p *Program) build() error {
	building.Lock()
	defer building.Unlock()
	// Gorgonia takes two nodes of equal 32-bit hash for one. Ours hash their
	// addresses, so in that rare case a second graph will differ.
	for range 3 {
		g, err := p.newGraph()
		if err != nil {
			return err
		}
		hashes := map[uint32]bool{}
		for _, node := range g.AllNodes() {
			hashes[node.Hashcode()] = true
		}
		if len(hashes) == len(g.AllNodes()) {
			p.run = compileTape(g)
			return nil
		}
	}
	return errors.New("two nodes of the graph have the same hash; rename a layer")
}

func (p *Program) newGraph() (*gorgonia.ExprGraph, error) {
	g, n := gorgonia.NewGraph(), p.net
	p.scope.samples, p.attachments, p.bindings = p.batch, nil, nil
	input := func(name string, width int) (*gorgonia.Node, []lanes) {
		value, memory := newTiles(kernel.Tiles(p.batch), width)
		return gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithName(name), gorgonia.WithShape(value.Shape()...), gorgonia.WithValue(value)), memory
	}
	var y, targets *gorgonia.Node
	y, p.x = input("features", n.Inputs())
	targets, p.targets = input("targets", n.Outputs())
	for _, l := range n.layers {
		a := p.scope.attach(l)
		var err error
		if y, err = a.forward(y); err != nil {
			return nil, fmt.Errorf("layer %q: %w", l.Name(), err)
		}
		p.attachments = append(p.attachments, a)
	}
	loss, err := n.loss.attach(p.scope, y, targets, n.Outputs(), &p.score)
	if err != nil {
		return nil, err
	}
	var grads gorgonia.Nodes
	if learnables := Learnables(g, n.layers...); len(learnables) > 0 {
		if grads, err = gorgonia.Grad(loss, learnables...); err != nil {
			return nil, err
		}
	}
	for _, param := range n.Params() {
		p.bindings = append(p.bindings, binding{param, param.node(g).Value().(*tensor.Dense), param.Frozen})
	}
	// The subgraph leaves out gradients that nobody asked for, such as the batch's.
	return g.ExactSubgraphRoots(append(grads, loss)...), nil
}

// Run computes the score of the given samples of a set, and the gradient of
// their mean loss, which [Param.Grad] then returns for each parameter that is
// not frozen. The number of the step decides what dropout drops.
func (p *Program) Run(set *datasets.Set, samples []int, step int) (Score, error) {
	if err := p.fill(set, samples); err != nil {
		return Score{}, err
	}
	p.scope.step = step
	for _, b := range p.bindings {
		// Gorgonia checks no shapes at run time, so a rewired layer's node only
		// needs its tensor pointed at the new memory.
		if &b.value.Float32s()[0] != &padded(b.param.values)[0] {
			*b.value = *vector(b.param.values)
		}
		b.param.grad = nil
	}
	err := p.run()
	return p.score.on(set), err
}

// Probe returns the gradient that the last run gives to any edges of a layer,
// present or not. For an absent edge that is its gradient at weight zero.
func (p *Program) Probe(layer string, edges *graph.Wiring) ([]float32, error) {
	for _, a := range p.attachments {
		w, ok := a.layer.(weighted)
		if !ok || w.Name() != layer {
			continue
		}
		s := w.synapses()
		switch {
		case s.weights.Frozen:
			return nil, fmt.Errorf("layer %q is frozen, so it has no gradient", layer)
		case s.weights.grad == nil:
			return nil, fmt.Errorf("layer %q has not been run since it was rewired", layer)
		case edges == s.wiring:
			return slices.Clone(s.weights.grad), nil
		case edges == nil || edges.Shape() != s.wiring.Shape():
			return nil, fmt.Errorf("the edges to probe do not fit layer %q, want the shape %v", layer, s.wiring.Shape())
		}
		grad := make([]float32, edges.Len())
		a.back.(prober).probe(p.scope, grad, matrixOf(edges))
		return grad, nil
	}
	return nil, fmt.Errorf("there is no layer %q with edges", layer)
}

// fill checks a batch and copies it into the graph's inputs.
func (p *Program) fill(set *datasets.Set, samples []int) error {
	if err := p.net.Accepts(set); err != nil {
		return err
	}
	if len(samples) < 1 || len(samples) > p.batch {
		return fmt.Errorf("the batch has %d samples, want 1 to %d", len(samples), p.batch)
	}
	if slices.Min(samples) < 0 || slices.Max(samples) >= set.Len() {
		return fmt.Errorf("the batch has samples %d to %d, want 0 to %d", slices.Min(samples), slices.Max(samples), set.Len()-1)
	}
	if slices.ContainsFunc(p.bindings, func(b binding) bool { return b.param.Frozen != b.frozen }) {
		if err := p.build(); err != nil {
			return err
		}
	}
	p.scope.samples = len(samples)
	parallel.For(p.scope.threads, kernel.Tiles(p.batch), func(t int) {
		first, n := p.scope.samplesIn(t)
		if n == 0 { // a tile of padding, which the loss ignores
			first, n = 0, 1
		}
		set.FillTile(kernel.Tile(p.x, p.net.Inputs(), t), kernel.Tile(p.targets, p.net.Outputs(), t), samples[first:first+n])
	})
	return nil
}
