package layers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/parallel"
)

// Predict returns a row of outputs for each row of features: the last layer's values
// after the [Head] of the loss, so with [CrossEntropy] class probabilities. A
// row's result does not depend on the other rows.
//
// Pixels run from 0 to 1. A table's features are as samples.Schema.Encode gives them.
// If the network takes sequences, a row has any number of frames, one after another. So do its outputs, if they are for each.
// After training on windows, each of those comes from the last [Info.Lookback] frames.
func (n *Network) Predict(rows [][]float32) ([][]float32, error) {
	if n.TakesSequences() && len(rows) > 0 {
		return n.predictSequences(rows)
	}
	for i, row := range rows {
		if len(row) != n.Inputs() {
			return nil, fmt.Errorf("row %d has %d features, want %d", i, len(row), n.Inputs())
		}
	}
	outputs := make([]float32, len(rows)*n.Outputs())
	if len(rows) == 0 {
		return nil, nil
	}
	if err := n.PredictInto(outputs, slices.Concat(rows...)); err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(outputs, n.Outputs())), nil
}

func (n *Network) predictSequences(rows [][]float32) ([][]float32, error) {
	for i, row := range rows {
		if len(row) == 0 || len(row)%n.Inputs() != 0 {
			return nil, fmt.Errorf("row %d has %d values, want some frames of %d", i, len(row), n.Inputs())
		}
	}
	b, err := n.build()
	if err != nil {
		return nil, err
	}
	m, err := b.model(n.signature())
	if err != nil {
		return nil, err
	}
	outputs, errs := make([][]float32, len(rows)), make([]error, kernel.Tiles(len(rows)))
	parallel.For(parallel.Threads(n.Threads), len(errs), func(t int) {
		var own [][]float32
		own, errs[t] = m.Predict(rows[t*kernel.Width : min((t+1)*kernel.Width, len(rows))])
		copy(outputs[t*kernel.Width:], own)
	})
	if cmp.Or(errs...) != nil {
		return m.Predict(rows) // whose error counts the sequences from the first
	}
	return outputs, nil
}

// PredictSet is [Network.Predict] for the samples of a set. For sequences, and for tokens with labels,
// it returns a row for each sample of samples.Set.Scored.
func (n *Network) PredictSet(ctx context.Context, set *samples.Set) ([][]float32, error) {
	if err := n.takes(set); err != nil {
		return nil, err
	}
	s := n.signature()
	if set.Tokens() > 0 { // each of whose rows is that of one
		if err := n.fitsTokens(set); err != nil {
			return nil, err
		}
		s.Outputs, s.Tokens = set.Outputs(), 0
	}
	for i := 0; s.Images && !set.IsImages() && i < set.Len(); i++ {
		if err := s.CheckFeatures(set.Sample(i)); err != nil {
			return nil, fmt.Errorf("counting rows from sample %d: %w", i, err)
		}
	}
	set = set.Trailing(n.Info.Lookback)
	if err := n.checkRoomForOutputs(set); err != nil {
		return nil, err
	}
	tiles := make([][][]float32, kernel.Tiles(set.Len()))
	err := n.eachTile(ctx, set, func(p *predictor, t int) (err error) {
		tiles[t], err = p.predictTile(set, t, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	outputs := slices.Concat(tiles...)
	for i, row := range outputs {
		if s.Finish(row) != nil {
			return nil, fmt.Errorf("the network overflows: prediction %d is %v", i, row)
		}
	}
	return outputs, nil
}

// checkRoomForOutputs refuses a set whose outputs for each step or token do not fit in memory.
func (n *Network) checkRoomForOutputs(set *samples.Set) error {
	if set.Tokens() > 0 {
		tokens := set.ScoredTokens(lists.Indices(set.Len()))
		what := fmt.Sprintf("predicting %d tokens of %d classes", tokens, set.Outputs())
		return memory.Check(what, 4*float64(tokens)*float64(set.Outputs()))
	}
	if !n.EveryStep() {
		return nil
	}
	steps := scoredSteps(set, lists.Indices(set.Len()))
	if err := memory.Check("prediction", 4*steps*float64(n.Outputs())); err != nil {
		return fmt.Errorf("sequences of %d steps: %w; want shorter ones", set.Longest(), err)
	}
	return nil
}

// scoredSteps counts those of some sequences.
func scoredSteps(set *samples.Set, rows []int) float64 {
	return lists.Sum(rows, func(row int) float64 { return float64(set.Extent(row).Steps - set.Extent(row).Unscored) })
}

// Classify returns, for each row, the number of its largest output or, for a binary network, of the likelier class.
func (n *Network) Classify(rows [][]float32) ([]int, error) {
	if n.EveryStep() || n.Info.Tokens > 1 {
		return nil, errors.New("the network has a class for each step or token, and none for a row: want Predict")
	}
	if n.Outputs() == 1 && !n.IsBinary() {
		return nil, errors.New("the one output is an amount, want a classifier: SetClasses takes it for the logit of two classes")
	}
	outputs, err := n.Predict(rows)
	if err != nil {
		return nil, err
	}
	classes := make([]int, len(outputs))
	for i, row := range outputs {
		if n.IsBinary() {
			row = []float32{1 - row[0], row[0]}
		}
		classes[i] = slices.Index(row, slices.Max(row))
	}
	return classes, nil
}

// PredictInto is [Network.Predict] for rows that lie one after another. For up to 32 rows it allocates nothing, after
// the first call. It runs as the model of [Network.Serve] does, and the first call after a change of the weights
// makes that model anew.
func (n *Network) PredictInto(outputs, features []float32) error {
	if n.TakesSequences() {
		return errSequences
	}
	in, out := n.Inputs(), n.Outputs()
	rows := len(features) / in
	b, err := n.build()
	if err != nil {
		return err
	}
	if b.hasOpaque { // which is no faster for one sample than for a tile
		return n.predictTiles(b, outputs, features)
	}
	m, err := b.model(n.signature())
	switch {
	case err != nil:
		return err
	case rows <= kernel.Width || len(features)%in != 0 || len(outputs) != rows*out:
		return m.PredictInto(outputs, features)
	}
	errs := make([]error, kernel.Tiles(rows))
	parallel.For(parallel.Threads(n.Threads), len(errs), func(t int) {
		from, to := t*kernel.Width, min((t+1)*kernel.Width, rows)
		errs[t] = m.PredictInto(outputs[from*out:to*out], features[from*in:to*in])
	})
	if cmp.Or(errs...) != nil {
		return m.PredictInto(outputs, features) // whose error counts the rows from the first
	}
	return nil
}

func (n *Network) predictTiles(b *built, outputs, features []float32) error {
	s, rows := n.signature(), len(features)/n.Inputs()
	if err := cmp.Or(s.CheckFeatures(features), s.CheckRoom(outputs, rows)); err != nil {
		return err
	}
	err := n.shareTiles(context.Background(), b, kernel.Tiles(rows), plainFeed, func(p *predictor, t int) error {
		from, to := t*kernel.Width, min((t+1)*kernel.Width, rows)
		return p.predictRows(outputs[from*s.Outputs:to*s.Outputs], features[from*s.Inputs:to*s.Inputs], s)
	})
	if err != nil {
		return err
	}
	return s.Finish(outputs)
}

// Evaluate returns the network's score on a set.
func (n *Network) Evaluate(ctx context.Context, set *samples.Set) (Score, error) {
	return n.evaluate(ctx, set, func(*predictor, int) {})
}

// evaluate also calls visit for each chunk of a tile that has outputs.
func (n *Network) evaluate(ctx context.Context, set *samples.Set, visit func(p *predictor, tile int)) (Score, error) {
	if err := n.Accepts(set); err != nil {
		return Score{}, err
	}
	set = set.Trailing(n.Info.Lookback)
	sums, judge := make([]tally, kernel.Tiles(set.Len())), judgeOf(n.loss, set)
	err := n.eachTile(ctx, set, func(p *predictor, t int) (err error) {
		sums[t], err = p.measureTile(set, t, judge, visit)
		return err
	})
	return total(sums).score(), err
}
