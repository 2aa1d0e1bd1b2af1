package layers_test

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// A sparse layer learns XOR in a Gorgonia graph, in front of a stock product.
func ExampleSparse_Apply() {
	hidden, err := layers.NewSparse(layers.Config{
		Name: "hidden", Inputs: 2, Outputs: 16, Budget: graph.Density(0.75), Activation: layers.Tanh,
	})
	if err != nil {
		log.Fatal(err)
	}

	g := gorgonia.NewGraph()
	samples := tensor.New(tensor.WithShape(4, 2), tensor.WithBacking([]float32{0, 0, 0, 1, 1, 0, 1, 1}))
	x := gorgonia.NodeFromAny(g, samples, gorgonia.WithName("x"))
	labels := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking([]int{0, 1, 1, 0})), gorgonia.WithName("labels"))
	w := gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithName("w"), gorgonia.WithShape(16, 2), gorgonia.WithInit(gorgonia.Zeroes()))

	logits := gorgonia.Must(gorgonia.Mul(gorgonia.Must(hidden.Apply(x)), w))
	loss := gorgonia.Must(layers.CrossEntropy.Apply(logits, labels))
	learnables := append(layers.Learnables(g, hidden), w)
	if _, err := gorgonia.Grad(loss, learnables...); err != nil {
		log.Fatal(err)
	}

	machine, solver := gorgonia.NewTapeMachine(g), &train.Adam{Rate: 0.05}
	for range 200 {
		machine.Reset()
		if err := machine.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(learnables)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%d edges, loss %.2f\n", hidden.Wiring().Len(), loss.Value().Data())
	// Output: 24 edges, loss 0.00
}
