package layers

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// This file has what a batch shows of each neuron and sample.

func (b *batch) Inputs(l *graph.Layer) ([][]float32, error) { return b.values(l, sources) }
func (b *batch) Deltas(l *graph.Layer) ([][]float32, error) { return b.values(l, deltas) }

func (b *batch) Outputs(l *graph.Layer) (values [][]float32, err error) {
	if l == nil || l.ActivatedBy == "" {
		return b.values(l, targets)
	}
	err = b.look(false, func(t *tape) error {
		var found [][][]float32
		for _, o := range t.ops {
			if a, ok := o.tap.(*attachment); ok && slices.ContainsFunc(within(a.layer), isNamed(l.ActivatedBy)) {
				found = append(found, a.resultOf(o.scope, l.ActivatedBy))
			}
		}
		if len(found) != 1 {
			return errOutputsUnknown(l.Name)
		}
		all := slices.Concat(found[0]...) // a neuron may be a channel in one layer, and a pixel in the other
		values = slices.Collect(slices.Chunk(all, len(all)/len(l.Targets)))
		return nil
	})
	return values, err
}

func isNamed(name string) func(Layer) bool { return func(l Layer) bool { return l.Name() == name } }

func errOutputsUnknown(name string) error {
	return fmt.Errorf("the outputs of layer %q are not known, since other code applies its activation: "+
		"want Layer.Sums of its Inputs, or the Inputs of the next layer", name)
}

func (b *batch) values(l *graph.Layer, of side) (values [][]float32, err error) {
	s, err := b.find(l, of == deltas)
	if err != nil {
		return nil, err
	}
	if s.electrical {
		return nil, s.notExamined()
	}
	err = b.look(of == deltas, func(t *tape) error {
		for _, o := range t.uses(s) {
			if _, bare := o.tap.(*expansion); bare && of == targets && s.activation != Linear {
				return errOutputsUnknown(s.name)
			}
			some := o.tap.values(o.scope, s, of)
			if some == nil {
				return fmt.Errorf("the inputs of layer %q are not known: want its matrix only on the right of gorgonia.Mul", s.name)
			}
			values = appendEach(values, some)
		}
		return nil
	})
	return values, err
}

func (b *batch) Samples(l *graph.Layer) (owners []int, err error) {
	inputs, err := b.Inputs(l)
	if err != nil {
		return nil, err
	}
	s, _ := b.find(l, false) // as Inputs has
	if rows := s.rowsIn(b.tape.forward); slices.ContainsFunc(rows, func(n int) bool { return n != b.size }) {
		return nil, fmt.Errorf(
			"layer %q is applied to %v rows, so their samples are not known: want one row for each of the %d",
			s.name,
			rows,
			b.size,
		)
	}
	// Each sample has a value at each step that it reaches. Only sequences differ in that.
	frames, total := slices.Repeat([]int{1}, b.size), len(inputs[0])
	if extents := b.tape.uses(s)[0].scope.extents; len(extents) > 0 && total > b.size {
		frames = lists.Map(extents, func(e samples.Extent) int { return e.Steps })
	}
	stepsEach := total / lists.Sum(frames, func(n int) int { return n })
	for step := range stepsEach * slices.Max(frames) {
		for sample, n := range frames {
			if step < n*stepsEach {
				owners = append(owners, sample)
			}
		}
	}
	return owners, nil
}

// rowsIn returns the number of rows that the weights are applied to, for each time that a graph does so.
func (s *Synapses) rowsIn(g *gorgonia.ExprGraph) (rows []int) {
	for _, node := range inOrder(g) {
		if x := productWith(node); x != nil && x.Synapses == s {
			rows = append(rows, node.Shape()[0])
		} else if o, ok := node.Op().(*op); ok && o.layer != nil && slices.Contains(o.params, s.weights) {
			rows = append(rows, o.scope.samples)
		}
	}
	return rows
}

// appendEach appends more values to each neuron's list.
func appendEach(values, more [][]float32) [][]float32 {
	if values == nil {
		return more
	}
	for i := range values {
		values[i] = append(values[i], more[i]...)
	}
	return values
}
