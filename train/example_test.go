package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

// Train on slices of your own, and classify new rows.
func ExampleFit() {
	rows := [][]float32{{0, 0}, {0, 1}, {1, 0}, {1, 1}}
	set, err := datasets.FromLabels(rows, []int{0, 1, 1, 0}, 2)
	if err != nil {
		log.Fatal(err)
	}
	net, err := models.MLP(models.Config{Inputs: 2, Outputs: 2}, 16)
	if err != nil {
		log.Fatal(err)
	}
	config := train.Config{Epochs: 200, Optimizer: &train.Adam{Rate: 0.05}, Validation: train.Off}
	if _, err := train.Fit(context.Background(), net, datasets.Data{Train: set}, config); err != nil {
		log.Fatal(err)
	}
	fmt.Println(net.Classify([][]float32{{0.9, 0.1}, {0.9, 0.9}}))
	// Output: [1 0] <nil>
}
