// Lenet5 builds a convolutional network from layers, and prunes it to a tenth of its weights while it learns MNIST.
// Each epoch is faster than the one before, since only the weights that are left are computed.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

func main() {
	epochs := flag.Int("epochs", 4, "passes over the data")
	flag.Parse()
	if err := run(context.Background(), *epochs); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, epochs int) error {
	data, err := datasets.MNIST(ctx)
	if err != nil {
		return err
	}
	net, err := newLeNet5()
	if err != nil {
		return err
	}
	pruner := &pruning.Pruner{Strategy: pruning.Gradual(), Budget: graph.Density(0.1), Spread: graph.ErdosRenyi}
	result, err := train.Fit(ctx, net, data, train.Config{Epochs: epochs, Seed: 1, Callbacks: []train.Callback{pruner}})
	if err != nil {
		return err
	}
	for _, e := range result.History {
		fmt.Printf("epoch %d: %d weights, %.1f s\n", e.Number, e.Edges, e.Seconds)
	}
	fmt.Printf("test accuracy %.2f%%, with %d multiply-adds\n", 100*result.Test.Accuracy, net.Circuit().Size().MultiplyAdds)
	return nil
}

// newLeNet5 is like models.LeNet5.
func newLeNet5() (*layers.Network, error) {
	var chain []layers.Layer
	image := layers.Image{Channels: 1, Height: 28, Width: 28}
	for i, filters := range []int{20, 50} {
		config := layers.Config{Name: fmt.Sprint("conv", i+1), Outputs: filters, Activation: layers.ReLU}
		conv, err := layers.NewConv(config, layers.Convolution{Input: image, Window: layers.Square(5, 1, 0)})
		if err != nil {
			return nil, err
		}
		pool, err := layers.NewPool(fmt.Sprint("pool", i+1), layers.Pooling{Input: conv.Output(), Window: layers.Square(2, 2, 0)})
		if err != nil {
			return nil, err
		}
		chain, image = append(chain, conv, pool), pool.Output()
	}
	hidden, hiddenErr := layers.NewSparse(layers.Config{Name: "hidden", Inputs: image.Size(), Outputs: 500, Activation: layers.ReLU})
	output, outputErr := layers.NewSparse(layers.Config{Name: "output", Inputs: 500, Outputs: 10})
	if err := cmp.Or(hiddenErr, outputErr); err != nil {
		return nil, err
	}
	return layers.NewNetwork(layers.CrossEntropy, append(chain, hidden, output)...)
}
