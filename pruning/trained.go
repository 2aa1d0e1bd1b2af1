package pruning

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers"
)

// calibrationBatch is the size of the batch that stands for the coming one of training.
const calibrationBatch = 128

// PruneTrained prunes a trained network to the budget at once, by what a strategy sees of some samples. The network
// runs on them as it does in prediction, and each layer is pruned on what it gets from the pruned ones before it.
// Batch normalization then takes new statistics from the samples. The seed decides which of them are looked at.
//
// Samples without targets, as datasets.ReadRows gives them, get some that are drawn from the network's own predictions.
func (p *Pruner) PruneTrained(ctx context.Context, net *layers.Network, set *samples.Set, randomSeed uint64) (err error) {
	if net == nil {
		return errors.New("the network is nil")
	}
	if set != nil && !set.HasTargets() {
		if set, err = answered(ctx, net, set, seed.Stream(randomSeed, "answers")); err != nil {
			return fmt.Errorf("the samples have no targets: %w", err)
		}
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

// answered returns a set with targets that are drawn from a network's predictions: a class by its
// probability, or an amount with standard normal noise. The squares of their gradients are the Fisher information.
func answered(ctx context.Context, net *layers.Network, set *samples.Set, random *rand.Rand) (*samples.Set, error) {
	if net.Info.Tokens > 0 {
		return nil, errors.New("the network answers for each token, want a label for each")
	}
	answers, err := net.PredictSet(ctx, set)
	if err != nil {
		return nil, err
	}
	for _, answer := range answers {
		drawn := 0
		if net.Loss().Head() == layers.Softmax {
			drawn = int(distuv.NewCategorical(lists.Map(answer, func(p float32) float64 { return float64(p) }), random).Rand())
		}
		for i, value := range answer {
			switch head := net.Loss().Head(); {
			case head == layers.Identity:
				answer[i] += float32(random.NormFloat64())
			case head == layers.Softmax && i == drawn || head == layers.Logistic && random.Float32() < value:
				answer[i] = 1
			default:
				answer[i] = 0
			}
		}
	}
	return set.WithTargets(answers)
}

// CheckOneShot returns an error if the strategy cannot prune a trained network at once.
func (p *Pruner) CheckOneShot() error {
	if TraitsOf(p.Strategy).NeedsTraining {
		return fmt.Errorf("strategy %T works while a network trains: want one that prunes at once, such as sparsegpt", p.Strategy)
	}
	return nil
}
