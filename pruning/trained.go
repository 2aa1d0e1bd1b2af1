package pruning

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// calibrationBatch is the size of the batch that stands for the coming one of training.
const calibrationBatch = 128

// PruneTrained prunes a trained network to the budget at once, by what a strategy sees of some samples. The network
// runs on them as it does in prediction, and each layer is pruned on what it gets from the pruned ones before it.
// Batch normalization then takes new statistics from the samples. The seed decides which of them are looked at.
func (p *Pruner) PruneTrained(ctx context.Context, net *layers.Network, set *samples.Set, randomSeed uint64) error {
	if net == nil {
		return errors.New("the network is nil")
	}
	if err := net.Accepts(set); err != nil {
		return err
	}
	if err := p.CheckOneShot(); err != nil {
		return err
	}
	if err := p.begin(net.Circuit()); err != nil {
		return err
	}
	order := seed.Stream(randomSeed, "calibration").Perm(set.Len())
	programs := map[int]*layers.Program{}
	examine := func(n int) graph.Batch {
		if n == 0 {
			n = calibrationBatch
		}
		n, err := min(n, set.Len()), ctx.Err()
		if err == nil && programs[n] == nil {
			programs[n], err = net.Compile(n, net.Threads, randomSeed)
		}
		if err != nil {
			return graph.NoBatch{Err: err}
		}
		return programs[n].Evaluated(set, order[:n])
	}
	h := &layerHost{model: net, examine: examine, onRestart: func(int) {}, isTrained: true}
	if _, err := p.act(h, Clock{StepsPerEpoch: 1}, func() *rand.Rand { return seed.Stream(randomSeed, "pruning") }); err != nil {
		return err
	}
	return net.RefreshStatistics(ctx, set, randomSeed)
}

// CheckOneShot returns an error if the strategy cannot prune a trained network at once.
func (p *Pruner) CheckOneShot() error {
	if TraitsOf(p.Strategy).NeedsTraining {
		return fmt.Errorf("strategy %T works while a network trains: want one that prunes at once, such as sparsegpt", p.Strategy)
	}
	return nil
}
