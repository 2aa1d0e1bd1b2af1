// Lenet5 prunes a convolutional network of stock Gorgonia ops to a tenth of its
// weights, by mask. That makes it no faster: masked weights are still multiplied.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

const batch = 50

func main() {
	steps := flag.Int("steps", 1200, "batches to train on; 1200 are one epoch")
	tests := flag.Int("tests", 200, "batches to test on; 200 are the whole test set")
	flag.Parse()
	if err := run(*steps, *tests); err != nil {
		log.Fatal(err)
	}
}

func run(steps, tests int) error {
	data, err := datasets.MNIST(context.Background())
	if err != nil {
		return err
	}
	net := newLeNet5()
	masks, err := pruning.NewMasks(pruning.MaskConfig{
		Pruner: &pruning.Pruner{Strategy: pruning.Gradual(), Budget: graph.Density(0.1), Spread: graph.ErdosRenyi},
		Solver: &train.Adam{Rate: 0.003}, Weights: net.weights, Epochs: 1, StepsPerEpoch: steps,
	})
	if err != nil {
		return err
	}
	for step := range steps {
		if _, err := net.run(data.Train, step); err != nil {
			return err
		}
		if err := masks.Step(gorgonia.NodesToValueGrads(net.weights)); err != nil {
			return err
		}
	}
	for _, l := range masks.Circuit().Layers {
		fmt.Printf("%s: %d of %d weights\n", l.Name, l.Wiring.Len(), l.Wiring.Possible())
	}
	right := 0
	for step := range tests {
		hits, err := net.run(data.Test, step)
		if err != nil {
			return err
		}
		right += hits
	}
	fmt.Printf("test accuracy %.2f%%\n", 100*float64(right)/float64(tests*batch))
	return nil
}

type leNet5 struct {
	images  []float32
	labels  []int
	logits  gorgonia.Value
	weights gorgonia.Nodes
	machine gorgonia.VM
}

func newLeNet5() *leNet5 {
	g, rng, must := gorgonia.NewGraph(), rand.New(rand.NewPCG(1, 1)), gorgonia.Must
	n := &leNet5{images: make([]float32, batch*784), labels: make([]int, batch)}
	node := func(name string, backing any, shape ...int) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(backing)), gorgonia.WithName(name))
	}
	weight := func(name string, fanIn int, shape ...int) *gorgonia.Node {
		values := make([]float32, tensor.ProdInts(shape))
		for i := range values {
			values[i] = float32(rng.NormFloat64() * math.Sqrt(2/float64(fanIn)))
		}
		n.weights = append(n.weights, node(name, values, shape...))
		return n.weights[len(n.weights)-1]
	}
	convolve := func(x, filter *gorgonia.Node, pad int) *gorgonia.Node {
		x = must(gorgonia.Conv2d(x, filter, tensor.Shape{5, 5}, []int{pad, pad}, []int{1, 1}, []int{1, 1}))
		return must(gorgonia.MaxPool2D(must(gorgonia.Rectify(x)), tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
	}
	x := convolve(node("images", n.images, batch, 1, 28, 28), weight("conv1", 25, 6, 1, 5, 5), 2)
	x = convolve(x, weight("conv2", 150, 16, 6, 5, 5), 0)
	x = must(gorgonia.Reshape(x, tensor.Shape{batch, 400}))
	x = must(gorgonia.Rectify(must(gorgonia.Mul(x, weight("dense1", 400, 400, 120)))))
	x = must(gorgonia.Rectify(must(gorgonia.Mul(x, weight("dense2", 120, 120, 84)))))
	x = must(gorgonia.Mul(x, weight("output", 84, 84, 10)))
	gorgonia.Read(x, &n.logits)
	if _, err := gorgonia.Grad(must(layers.CrossEntropy.Apply(x, node("labels", n.labels, batch))), n.weights...); err != nil {
		log.Fatal(err)
	}
	n.machine = gorgonia.NewTapeMachine(g, gorgonia.BindDualValues(n.weights...))
	return n
}

// run computes a batch and its gradients, and returns the number of right answers.
func (n *leNet5) run(set *datasets.Set, step int) (hits int, err error) {
	for k := range batch {
		i := (step*batch + k) % set.Len()
		copy(n.images[k*784:], set.Sample(i))
		n.labels[k] = set.Label(i)
	}
	n.machine.Reset()
	if err := n.machine.RunAll(); err != nil {
		return 0, err
	}
	for k, row := range slices.Collect(slices.Chunk(n.logits.Data().([]float32), 10)) {
		if slices.Index(row, slices.Max(row)) == n.labels[k] {
			hits++
		}
	}
	return hits, nil
}
