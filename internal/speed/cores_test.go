package speed

import (
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func TestManyCoresChangeNoBit(t *testing.T) {
	for _, name := range []string{"mlp-300-100-d1.0", "mlp-300-100-d0.1", "rnn-600-40000", "leaky-700-5000", "lenet-5-d0.1", "resnet-20-d0.1"} {
		w := Must(Find(name))
		set := Must(w.samples(37, 1))
		gradients := func(threads int) []float32 {
			net := Must(w.Network(1))
			score := Must(Must(net.Compile(set.Len(), threads, 1)).Run(set, lists.Indices(set.Len()), 0))
			return append(lists.Flat(net.Params(), (*layers.Param).Grad), float32(score.Loss))
		}
		want := gradients(1)
		stop := (&parallel.Model{Cores: 64}).Start()
		if got := gradients(64); !slices.Equal(got, want) {
			t.Errorf("%s has other gradients on 64 cores than on one", name)
		}
		stop()
	}
}
