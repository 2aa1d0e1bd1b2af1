package layers

import (
	"context"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// A Share is what one sample adds to a score. The score's loss is the sum of the losses over that of the weights.
type Share struct{ Loss, Weight float64 }

// EvaluateEach is [Network.Evaluate] with the share of each sample. For a network with a lookback, each scored step is one.
func (n *Network) EvaluateEach(ctx context.Context, set *samples.Set) (Score, []Share, error) {
	shares := make([]Share, set.Trailing(n.Info.Lookback).Len())
	score, err := n.evaluate(ctx, set, func(p *predictor, tile int) { p.addShares(shares[tile*kernel.Width:]) })
	return score, shares, err
}

// addShares measures the loss of each sample in the present chunk by itself.
func (p *predictor) addShares(shares []Share) {
	s := &p.scorer
	y, wanted := make([]lanes, s.width), make([]lanes, s.width)
	for frame := range s.frames {
		outputs, targets := kernel.Tile(p.outputs(), s.width, frame), kernel.Tile(p.targets, s.width, frame)
		for _, lane := range s.scoredLanes(nil, p.Run, targets, 0, frame) {
			for i := range y {
				y[i][0], wanted[i][0] = outputs[i][lane], targets[i][lane]
			}
			loss, weight := p.loss.measure(p.spare[:s.width], y, wanted, 1)
			shares[lane].Loss, shares[lane].Weight = shares[lane].Loss+loss, shares[lane].Weight+weight
		}
	}
}
