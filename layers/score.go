package layers

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers/ops"
)

// A Score is the mean loss on some samples, and the share of them whose largest output is at
// their label or largest soft target. For [Logistic] outputs with target values, the accuracy is the
// share of all outputs that are on their target's side of one half. In a regression it is 0.
type Score struct {
	Loss     float64 `json:"loss"`
	Accuracy float64 `json:"accuracy"`
}

// A tally has the sums behind a score.
type tally struct{ loss, weight, hits, samples float64 }

// total adds up, in order, the tallies of some tiles.
func total(tiles []tally) (sum tally) {
	for _, t := range tiles {
		sum = tally{sum.loss + t.loss, sum.weight + t.weight, sum.hits + t.hits, sum.samples + t.samples}
	}
	return sum
}

// score is zero where all targets are missing.
func (t tally) score() Score {
	return Score{t.loss / cmp.Or(t.weight, 1), t.hits / cmp.Or(t.samples, 1)}
}

// A tileLoss is a loss that works on tiles.
type tileLoss interface {
	// measure returns the sum of the loss over the first n samples, and what that is to be divided by. It
	// sets slope to the gradient of the sum.
	measure(slope, y, targets []lanes, n int) (loss, weight float64)
}

// inTiles returns a loss of this package as a tileLoss, and nil for any other.
func inTiles(l Loss) tileLoss {
	if tiled, ok := l.(tileLoss); ok && isOurs(reflect.TypeOf(l)) {
		return tiled
	}
	return nil
}

func measure(l tileLoss, hits judge, slope, y, targets []lanes, n int) tally {
	loss, weight := l.measure(slope, y, targets, n)
	for i := range slope {
		clear(slope[i][n:])
	}
	if _, weighsClasses := l.(WeightedCrossEntropy); weighsClasses {
		return tally{loss, weight, hits(y, targets, n), float64(n)}
	}
	return tally{loss, weight, hits(y, targets, n), weight}
}

// A judge counts the right answers among the first n samples of a tile.
type judge func(y, targets []lanes, n int) float64

func judgeOf(l Loss, set *samples.Set) judge {
	switch head := l.Head(); {
	case set.Label(0) >= 0 || head == Softmax:
		return byClass
	case head == Logistic:
		return bySide
	}
	return byNothing
}

func byNothing(_, _ []lanes, _ int) float64 { return 0 }

func byLargest(y, targets []lanes, n int) (hits float64) {
	best, wanted := winners(y), kernel.Highest(targets)
	for k := range n {
		if targets[best[k]][k] == wanted[k] {
			hits++
		}
	}
	return hits
}

func bySide(y, targets []lanes, n int) (hits float64) {
	for i := range y {
		for k, logit := range y[i][:n] {
			if (logit > 0) == (targets[i][k] > 0.5) && !isMissing(targets[i][k]) {
				hits++
			}
		}
	}
	return hits / float64(len(y))
}

// A scorer measures a loss on a network's outputs, and keeps the tally of the last run.
type scorer struct {
	judge judge
	// The outputs are some frames of a width. With everyFrame they are those of sequences, and each frame has targets.
	width, frames int
	everyFrame    bool
	// everyToken says that the frames are the tokens of a sample, and that those without a label have targets of zeros.
	everyToken bool
	// deviations, unless nil, are those of the targets, over which the loss's gradient counts them.
	deviations []float32
	// divisor, unless it is 0, is what the gradient divides the sum of the losses by, in place of the tally's weight.
	divisor float64
	// taught, unless it is nil, has a teacher's answers in the form of the targets.
	taught  []lanes
	teacher Teacher
	tally
}

// newScorer returns that of a graph's first output, where a chunk has so many frames, or a sample so many
// tokens with a label each.
func newScorer(g *ops.Graph, frames, tokens int) scorer {
	y := g.Outputs[0]
	if tokens > 0 {
		return scorer{width: y.Width() / tokens, frames: tokens, everyToken: true}
	}
	return scorer{width: y.Width(), frames: y.Floats(1, frames) / y.Width(), everyFrame: y.HasTime()}
}

// measureTile measures a loss on one tile of a run.
func (s *scorer) measureTile(r *ops.Run, l tileLoss, slope, y, targets []lanes, tile int) tally {
	if _, n := r.SamplesIn(tile); !s.everyFrame && !s.everyToken {
		return measure(l, s.judge, slope, y, targets, n)
	}
	sums := make([]tally, s.frames)
	const costPerValue = 8 // against a copy
	parallel.ForCuts(max(1, r.Threads/r.Tiles()), 1, costPerValue*len(y)*kernel.Width, func(_ int, c parallel.Cut) {
		var scored []int
		for frame, end := c.Range(len(sums)); frame < end; frame++ {
			own := func(batch []lanes) []lanes { return kernel.Tile(batch, s.width, frame) }
			scored = s.scoredLanes(scored[:0], r, own(targets), tile, frame)
			sums[frame] = measureLanes(l, s.judge, own(slope), own(y), own(targets), scored)
		}
	})
	return total(sums)
}

// scoredLanes appends those that count in one frame of a tile, given its targets.
func (s *scorer) scoredLanes(scored []int, r *ops.Run, targets []lanes, tile, frame int) []int {
	first, n := r.SamplesIn(tile)
	var labeled *lanes
	if s.everyToken {
		labeled = kernel.Highest(targets)
	}
	for lane := range n {
		if (!s.everyToken || labeled[lane] > 0) && (!s.everyFrame || r.IsScored(first+lane, frame)) {
			scored = append(scored, lane)
		}
	}
	return scored
}

// measureLanes measures a loss on some lanes, which ascend.
func measureLanes(l tileLoss, hits judge, slope, y, targets []lanes, scored []int) tally {
	if len(scored) == 0 {
		clear(slope)
		return tally{}
	}
	if scored[len(scored)-1] >= len(scored) { // a loss takes the first lanes
		y, targets = packed(y, scored), packed(targets, scored)
	}
	sum := measure(l, hits, slope, y, targets, len(scored))
	for from, to := range slices.Backward(scored) {
		for i := 0; from != to && i < len(slope); i++ {
			slope[i][to], slope[i][from] = slope[i][from], 0
		}
	}
	return sum
}

// packed returns a tile with some lanes of another at its front.
func packed(tile []lanes, chosen []int) []lanes {
	front := make([]lanes, len(tile))
	for i := range tile {
		for to, from := range chosen {
			front[i][to] = tile[i][from]
		}
	}
	return front
}
