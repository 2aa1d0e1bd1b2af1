package pruning

import (
	"cmp"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Score rates each edge of each of the view's Layers. Higher is kept longer.
type Score func(v *View) ([][]float32, error)

// An Edge is what [PerEdge] shows of an edge.
type Edge struct {
	graph.Edge
	Layer *graph.Layer
	// Gradient is that of the loss on the coming batch.
	Weight, Gradient float32
}

// PerEdge makes a [Score] of a function of one edge.
func PerEdge(score func(e Edge) float32) Score {
	return EachLayer(func(v *View, l *graph.Layer) ([]float32, error) {
		scores, err := v.Gradient(l, l.Wiring)
		if err != nil {
			return nil, err
		}
		for i, e := range l.Wiring.All() {
			scores[i] = score(Edge{e, l, l.Weights[i], scores[i]})
		}
		return scores, nil
	})
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func magnitudes(values []float32) []float32 {
	result := make([]float32, len(values))
	for i, v := range values {
		result[i] = abs(v)
	}
	return result
}

// Magnitude is the [Score] |weight|.
func Magnitude(v *View) ([][]float32, error) {
	return lists.Map(v.Layers, func(l *graph.Layer) []float32 { return magnitudes(l.Weights) }), nil
}

// Chance is the [Score] that is a random number.
func Chance(v *View) ([][]float32, error) {
	return lists.Map(v.Layers, func(l *graph.Layer) []float32 {
		return lists.Map(l.Weights, func(float32) float32 { return v.Rand.Float32() })
	}), nil
}

// Sensitivity is the [Score] |weight × gradient|, of Lee et al. 2019.
func Sensitivity(v *View) ([][]float32, error) { return sensitivity(0)(v) }

func sensitivity(samples int) Score {
	return EachLayer(func(v *View, l *graph.Layer) ([]float32, error) {
		scores, err := v.Batch(samples).Gradient(l, l.Wiring)
		for i := range scores {
			scores[i] = abs(l.Weights[i] * scores[i])
		}
		return scores, err
	})
}

// EachLayer makes a [Score] of a function that rates the edges of one layer.
func EachLayer(score func(v *View, l *graph.Layer) ([]float32, error)) Score {
	return func(v *View) (all [][]float32, err error) {
		all = make([][]float32, len(v.Layers))
		for i := 0; i < len(all) && err == nil; i++ {
			all[i], err = score(v, v.Layers[i])
		}
		return all, err
	}
}

// ascending returns the places of some scores, from the lowest score to the highest.
func ascending(scores []float32) []int { return lists.Ascending(lists.Map(scores, rankOf)) }

// descending sorts some places in a list of scores, from the highest to the lowest. Equal ones keep their order.
func descending(places []int, scores []float32) []int {
	lists.SortBy(places, func(place int) int { return -rankOf(scores[place]) })
	return places
}

// rankOf returns a whole number that is greater for a higher score, and the same for an equal one.
func rankOf(score float32) int {
	size := int(math.Float32bits(abs(score)))
	if score < 0 {
		return -size
	}
	return size
}

// RelativeMagnitude is the [Score] of LAMP: a weight's square, over the sum of the squares in its layer that are at least as large.
func RelativeMagnitude(v *View) ([][]float32, error) {
	return lists.Map(v.Layers, func(l *graph.Layer) []float32 {
		scores, sum := magnitudes(l.Weights), 0.0
		for _, i := range slices.Backward(ascending(scores)) {
			square := float64(scores[i]) * float64(scores[i])
			sum += square
			scores[i] = float32(square / cmp.Or(sum, 1))
		}
		return scores
	}), nil
}

// PerNeuron turns a score into an edge's rank among those of its target, from 0 to 1. So each neuron keeps the same share.
func PerNeuron(score Score) Score {
	return func(v *View) ([][]float32, error) {
		all, err := v.score(score)
		if err != nil {
			return nil, err
		}
		for i, l := range v.Layers {
			start, _ := l.Wiring.Rows()
			for t := range l.Wiring.Targets() {
				own := all[i][start[t]:start[t+1]]
				for rank, k := range ascending(own) {
					own[k] = (float32(rank) + 0.5) / float32(len(own))
				}
			}
		}
		return all, nil
	}
}
