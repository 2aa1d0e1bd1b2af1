package evaluation

import (
	"context"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A Drift says how far a change of a network has moved its predictions. It needs no targets.
type Drift struct {
	Samples int `json:"samples"`
	// Error is the norm of the outputs' change, as a share of their norm before.
	Error float64 `json:"error"`
	// Agreement is the share of the predictions that keep their class, or nil if they have none.
	Agreement *float64 `json:"agreement,omitempty"`
}

// Predictions are those of a network before some change.
type Predictions struct {
	set     *datasets.Set
	outputs [][]float32
}

// Remember returns a network's predictions for up to 1,024 samples of a set.
func Remember(ctx context.Context, net *layers.Network, set *datasets.Set) (p Predictions, err error) {
	const most, mostOutputs = 1024, 1 << 24
	n := min(set.Len(), most, max(1, mostOutputs/net.Outputs()))
	if p.set, err = set.Subset(lists.Map(lists.Indices(n), func(i int) int { return i * set.Len() / n })); err != nil {
		return p, err
	}
	p.outputs, err = net.PredictSet(ctx, p.set)
	return p, err
}

// DriftOf compares them with those of another network, or of the same one now.
func (p Predictions) DriftOf(ctx context.Context, net *layers.Network) (*Drift, error) {
	after, err := net.PredictSet(ctx, p.set)
	if err != nil {
		return nil, err
	}
	var change, size, agreeing float64
	for i, row := range p.outputs {
		for k, v := range row {
			change, size = change+math.Pow(float64(after[i][k]-v), 2), size+math.Pow(float64(v), 2)
		}
		if slices.Index(row, slices.Max(row)) == slices.Index(after[i], slices.Max(after[i])) {
			agreeing++
		}
	}
	d := &Drift{Samples: p.set.Len(), Error: math.Sqrt(change / max(size, math.SmallestNonzeroFloat32))}
	if net.Loss().Head() == layers.Softmax {
		d.Agreement = new(agreeing / float64(len(after)))
	}
	return d, nil
}
