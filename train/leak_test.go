package train_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// A sweep trains thousands of networks in one process.
func TestATrainedNetworkIsCollected(t *testing.T) {
	data := blobs(100)
	for name, config := range map[string]train.Config{
		"plain":  {Epochs: 1},
		"pruned": {Epochs: 1, Callbacks: []train.Callback{pruning.To(graph.Density(0.1), pruning.GraSP())}},
	} {
		net := Must(models.MLP(models.Config{Inputs: 70, Outputs: 5}, 20))
		Must(train.Fit(t.Context(), net, data, config))
		weights := weak.Make(net.Params()[0])
		config.Callbacks = nil
		for range 4 { // pools and finalizers each last for a collection
			runtime.GC()
		}
		if weights.Value() != nil {
			t.Errorf("%s: the weights outlive their network", name)
		}
	}
}
