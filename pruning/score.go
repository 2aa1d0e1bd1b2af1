package pruning

import (
	"math"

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
	return func(v *View) (all [][]float32, err error) {
		for _, l := range v.Layers {
			scores, err := v.Gradient(l, l.Wiring)
			if err != nil {
				return nil, err
			}
			for i, e := range l.Wiring.All() {
				scores[i] = score(Edge{e, l, l.Weights[i], scores[i]})
			}
			all = append(all, scores)
		}
		return all, nil
	}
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
func Sensitivity(v *View) ([][]float32, error) {
	return PerEdge(func(e Edge) float32 { return abs(e.Weight * e.Gradient) })(v)
}
