// Lenet trains LeNet-300-100 with a tenth of its edges on MNIST, and saves it.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	data, err := datasets.MNIST(ctx)
	if err != nil {
		return err
	}
	net, err := models.LeNet300100(models.Config{Budget: graph.Density(0.1), Seed: 1})
	if err != nil {
		return err
	}
	result, err := train.Fit(ctx, net, data, train.Config{Epochs: 10, Seed: 1})
	if err != nil {
		return err
	}
	fmt.Printf("test accuracy %.2f%%\n", 100*result.Test.Accuracy)
	return net.Save("lenet.safetensors")
}
