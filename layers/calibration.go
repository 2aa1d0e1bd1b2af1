package layers

import (
	"context"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/layers/ops"
)

// RefreshStatistics gives each batch normalization the mean and variance that it now meets on a set, as after pruning.
// It takes up to 4,096 of the samples, which the seed chooses, without dropout. A frozen normalization stays as it is.
func (n *Network) RefreshStatistics(ctx context.Context, set *samples.Set, randomSeed uint64) (err error) {
	const most, batch = 4096, 128
	statistics := lists.Filter(n.Params(), func(p *Param) bool { return p.role == Statistic })
	if err := n.Accepts(set); err != nil || statistics == nil {
		return err
	}
	rows := seed.Stream(randomSeed, "statistics").Perm(set.Len())
	size := min(batch, len(rows))
	program, err := n.Compile(size, n.Threads, randomSeed)
	before := lists.Map(statistics, func(p *Param) []float32 { return slices.Clone(p.values) })
	for k := 0; err == nil && (k+1)*size <= min(len(rows), most); k++ {
		if err = ctx.Err(); err == nil {
			_, err = program.run(set, rows[k*size:][:size], k, false, mode{Mode: ops.Mode{Averaged: k + 1}})
		}
	}
	for i := 0; err != nil && i < len(before); i++ {
		copy(statistics[i].values, before[i])
	}
	return err
}
