package layers_test

import (
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// Stock ops stand before and after ours, and a sparse layer is used twice.
func TestTheLispMachineTrainsAsTheTapeMachineDoes(t *testing.T) {
	learn := func(steps int, lisp bool) (values []float32) {
		g, rng := G.NewGraph(), Rand(1)
		matrix := func(name string, rows, columns int) *G.Node {
			return G.NodeFromAny(g, tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(Normal(rng, rows*columns))), G.WithName(name))
		}
		sparse := Must(layers.NewSparse(layers.Config{Name: "a", Inputs: 6, Outputs: 6, Budget: graph.Density(0.3), Activation: layers.Tanh}))
		cell := Must(layers.NewRecurrent(layers.Config{Name: "b", Inputs: 6, Outputs: 6}, layers.Dynamics{Steps: 3}))
		first, last := matrix("first", 4, 6), matrix("last", 6, 3)
		y := Must(G.Mul(matrix("x", 5, 4), first))
		y = Must(G.Mul(Must(sparse.Apply(Must(cell.Apply(Must(sparse.Apply(y)))))), last))
		labels := G.NodeFromAny(g, tensor.New(tensor.WithBacking([]int{0, 1, 2, 1, 0})), G.WithName("labels"))
		nodes := append(layers.Learnables(g, sparse, cell), first, last)
		loss, solver := Must(layers.CrossEntropy.Apply(y, labels)), &train.SGD{Rate: 0.3}
		if !lisp {
			Must(G.Grad(loss, nodes...))
		}
		for step := range steps { // a LispMachine runs once
			if lisp {
				OK(t, G.NewLispMachine(g).RunAll())
			} else {
				OK(t, G.NewTapeMachine(g).RunAll())
			}
			OK(t, solver.Step(G.NodesToValueGrads(nodes)))
			if lisp && step > 0 {
				g.UnbindAllNonInputs()
			}
		}
		for _, node := range nodes {
			values = append(values, node.Value().Data().([]float32)...)
		}
		return values
	}
	want := learn(3, false)
	Near(t, "weights", learn(3, true), want, 1e-5)
	if slices.Equal(want, learn(0, false)) {
		t.Error("the weights did not move")
	}
}
