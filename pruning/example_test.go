package pruning_test

import (
	"context"
	"fmt"
	"log"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

func Example() {
	ctx, budget := context.Background(), graph.MeanDegree(10)
	data, err := datasets.MNIST(ctx)
	if err != nil {
		log.Fatal(err)
	}
	net, err := models.LeNet300100(models.Config{Init: initializer.Lightning{}, Budget: budget, ToBePruned: true})
	if err != nil {
		log.Fatal(err)
	}
	result, err := train.Fit(ctx, net, data, train.Config{Epochs: 2, Callbacks: []train.Callback{pruning.To(budget, pruning.Iterative{})}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(net.Circuit().Size().Edges, "edges; above 90%:", result.Test.Accuracy > 0.9)
	// Output: 11940 edges; above 90%: true
}
