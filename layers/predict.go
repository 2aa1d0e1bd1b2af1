package layers

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// Predict returns a row of outputs for each row of features: class
// probabilities if the loss is [CrossEntropy], else the last layer's values. A
// row's result does not depend on the other rows.
//
// Pixels run from 0 to 1. A table's features are as datasets.Schema.Encode gives them.
func (n *Network) Predict(rows [][]float32) ([][]float32, error) {
	for i, row := range rows {
		if len(row) != n.Inputs() {
			return nil, fmt.Errorf("row %d has %d features, want %d", i, len(row), n.Inputs())
		}
	}
	outputs := make([]float32, len(rows)*n.Outputs())
	if err := n.PredictInto(outputs, slices.Concat(rows...)); err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(outputs, n.Outputs())), nil
}

// PredictSet is [Network.Predict] for the samples of a set, of which it holds a few at a time.
func (n *Network) PredictSet(ctx context.Context, set *datasets.Set) (outputs [][]float32, err error) {
	const heldValues = 1 << 21
	for samples := range slices.Chunk(lists.Indices(set.Len()), kernel.Width*max(2, heldValues/kernel.Width/set.Features())) {
		some, err := n.Predict(lists.Map(samples, set.Sample))
		if err != nil {
			return nil, fmt.Errorf("counting rows from sample %d: %w", samples[0], err)
		}
		if outputs = append(outputs, some...); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return outputs, nil
}

// Classify returns, for each row, the number of its largest output.
func (n *Network) Classify(rows [][]float32) ([]int, error) {
	outputs, err := n.Predict(rows)
	if err != nil {
		return nil, err
	}
	classes := make([]int, len(outputs))
	for i, row := range outputs {
		classes[i] = slices.Index(row, slices.Max(row))
	}
	return classes, nil
}

// maxPixel leaves room for noise on an image, and none for pixels from 0 to 255.
const maxPixel = 16

// PredictInto is [Network.Predict] for rows that lie one after another. For up
// to 32 rows it allocates nothing, after the first call.
func (n *Network) PredictInto(outputs, features []float32) error {
	in, out := n.Inputs(), n.Outputs()
	rows := len(features) / in
	if len(features) != rows*in {
		return fmt.Errorf("there are %d features, want a multiple of %d", len(features), in)
	}
	if len(outputs) != rows*out {
		return fmt.Errorf("there is room for %d outputs, want %d for each of the %d rows", len(outputs), out, rows)
	}
	if err := check.Finite(features, in); err != nil {
		return fmt.Errorf("features: %w", err)
	}
	if n.Info.Images {
		if i := slices.IndexFunc(features, func(v float32) bool { return v > maxPixel }); i >= 0 {
			return fmt.Errorf("features: row %d, column %d is %v, want a pixel from 0 to 1", i/in, i%in, features[i])
		}
	}
	if tiles := kernel.Tiles(rows); tiles == 1 {
		p := n.predictor()
		p.predict(outputs, features, n.Info.Schema)
		n.predictors.Put(p)
	} else {
		n.eachTile(tiles, func(p *predictor, t int) {
			from, to := t*kernel.Width, min((t+1)*kernel.Width, rows)
			p.predict(outputs[from*out:to*out], features[from*in:to*in], n.Info.Schema)
		})
	}
	if err := check.Finite(outputs, out); err != nil {
		return fmt.Errorf("the network overflows: output %w", err)
	}
	return nil
}

// Evaluate returns the network's score on a set.
func (n *Network) Evaluate(ctx context.Context, set *datasets.Set) (Score, error) {
	if err := n.Accepts(set); err != nil {
		return Score{}, err
	}
	sums := make([]Score, kernel.Tiles(set.Len()))
	n.eachTile(len(sums), func(p *predictor, t int) {
		if ctx.Err() != nil {
			return
		}
		samples := make([]int, min(kernel.Width, set.Len()-t*kernel.Width))
		for k := range samples {
			samples[k] = t*kernel.Width + k
		}
		set.FillTile(p.values[0], p.targets, samples)
		sums[t] = n.loss.measure(p.spare, p.forward(), p.targets, len(samples))
	})
	return total(sums, set.Len()).on(set), ctx.Err()
}

// eachTile shares tiles out among threads, each with a predictor.
func (n *Network) eachTile(tiles int, do func(p *predictor, tile int)) {
	threads := parallel.Threads(n.Threads)
	shares := min(tiles, 4*threads)
	parallel.For(threads, shares, func(i int) {
		p := n.predictor()
		defer n.predictors.Put(p)
		for t := i * tiles / shares; t < (i+1)*tiles/shares; t++ {
			do(p, t)
		}
	})
}

// A predictor runs the layers' forward passes on one tile, on one thread.
type predictor struct {
	scope          scope
	loss           Loss
	passes         []pass
	values         [][]lanes // the input, then each layer's output
	targets, spare []lanes
}

// predictor returns a predictor that is loaded with the present weights.
func (n *Network) predictor() *predictor {
	p, _ := n.predictors.Get().(*predictor)
	if p == nil {
		p = &predictor{
			scope: scope{threads: 1}, loss: n.loss, values: [][]lanes{make([]lanes, n.Inputs())},
			targets: make([]lanes, n.Outputs()), spare: make([]lanes, n.Outputs()),
		}
		for _, l := range n.layers {
			p.passes, p.values = append(p.passes, l.newPass(1, false)), append(p.values, make([]lanes, l.Outputs()))
		}
	}
	for _, pass := range p.passes {
		pass.load(&p.scope)
	}
	return p
}

func (p *predictor) forward() []lanes {
	for i, pass := range p.passes {
		pass.forward(&p.scope, p.values[i+1], p.values[i])
	}
	return p.values[len(p.passes)]
}

func (p *predictor) predict(outputs, features []float32, schema *datasets.Schema) {
	width := len(p.values[0])
	rows := len(features) / width
	kernel.Interleave(p.values[0], rows, func(k int) []float32 { return features[k*width:][:width] })
	if schema != nil {
		center(p.values[0], schema.Features)
	}
	y := p.forward()
	if p.loss == CrossEntropy {
		top, _ := largest(y)
		sums := exponentials(y, y, &top)
		for i := range y {
			for k := range rows {
				y[i][k] /= sums[k]
			}
		}
	}
	kernel.Deinterleave(outputs, y)
}

// center subtracts a column's offset from the values that still have it. An offset is
// thousands of deviations from zero, so there is no doubt which those are.
func center(x []lanes, columns []datasets.Column) {
	for _, c := range columns {
		for k := 0; c.Offset != 0 && k < kernel.Width; k++ {
			if v := float64(x[0][k]); math.Abs(v-c.Offset) < math.Abs(v) {
				x[0][k] = float32(v - c.Offset)
			}
		}
		x = x[c.Width():]
	}
}
