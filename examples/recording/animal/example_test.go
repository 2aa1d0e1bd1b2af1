package animal_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/examples/recording/animal"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This fits a wiring to made-up traces of its neurons, of which one is held out.
func Example() {
	ctx, folder := context.Background(), must(os.MkdirTemp("", "animal"))
	defer os.RemoveAll(folder)
	g, _, err := graphfile.Read(ctx, "../../data/circuit.csv", graphfile.Options{Synapses: "all", GapsApart: true})
	must(g, err)
	must(g, animal.New(g, 1).Write(folder, 30))

	options := datasets.TableOptions{Neurons: g.Names, HeldOut: []string{"M01"}}
	options.ID = "trial"
	data := must(datasets.ReadTable(ctx, filepath.Join(folder, "traces.csv"), options))
	config := models.For(data)
	config.GraphWeights = true // and KeepSigns, for a graph with signs
	net := must(models.Recurrent(g, config))
	must(train.Fit(ctx, net, data, train.Config{Epochs: 150}))
	report := must(evaluation.Of(ctx, net, data.Test))
	fmt.Println(*report.Correlation > 0.5, report.HeldOutCorrelation != nil)
	// Output: true true
}
