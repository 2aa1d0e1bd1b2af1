package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/layers"
)

// Ridge is the callback that solves for a network's last layer by ridge regression, as for a reservoir, and keeps
// gradient steps from changing it. With all else frozen, one epoch is enough, and only scores the result.
//
// It takes the penalty with the least squared error on the validation set. For classes it fits one-hot
// rows, and then scales the scores by the factor that makes them the best probabilities on that set.
type Ridge struct {
	// Penalty, if above 0, is used as it is. It counts in units of the mean variance of the layer's inputs.
	Penalty float64

	used float64
}

// UsedPenalty returns the penalty of the last solution, or 0.
func (r *Ridge) UsedPenalty() float64 { return r.used }

// On implements [Callback].
func (r *Ridge) On(event Event, s *State) error {
	readOut := s.Net.ReadOut()
	if readOut == nil || readOut.Wiring().Density() < 1 || readOut.Bias() == nil || len(s.Net.Synapses()) == 1 {
		return errors.New("a ridge read-out needs a last layer that is dense and linear, with a bias, after others")
	}
	if block(readOut.Params(), event != End); event != Start {
		return nil
	}
	if loss := s.Net.Loss(); loss != layers.CrossEntropy && loss != layers.BinaryCrossEntropy && loss != layers.SquaredError {
		return fmt.Errorf(
			"a ridge read-out lowers the squared error, and cannot follow the loss %s: want gradient steps, which --epochs asks for",
			layers.LossName(loss),
		)
	}
	if s.Net.Outputs() != s.Train.Outputs() {
		return errors.New("a ridge read-out needs an output for each class, and the network has one for two")
	}
	if r.Penalty <= 0 && s.Validation == nil {
		return errors.New("a ridge read-out needs a validation set to choose its penalty on, or a given penalty")
	}
	front, err := s.Net.Front()
	if err != nil {
		return err
	}
	return r.solve(s, readOut, front)
}

// A design has the inputs of a read-out and its targets, a row for each prediction.
type design struct{ x, y *mat.Dense }

func designOf(ctx context.Context, net, front *layers.Network, set *samples.Set) (d design, err error) {
	scored, width := set.Scored(), float64(front.Outputs())
	if err := memory.Check("the ridge read-out", 12*float64(scored.Len())*width+24*width*width); err != nil {
		return d, err
	}
	if set.LacksTargets() {
		return d, errors.New("some targets are missing, which a ridge read-out cannot pass over: want gradient steps, which --epochs asks for")
	}
	rows, err := front.PredictSet(ctx, set)
	if err != nil {
		return d, err
	}
	sources := net.ReadOut().Wiring().Sources()
	d = design{mat.NewDense(len(rows), sources, nil), mat.NewDense(len(rows), set.Outputs(), nil)}
	units, hasUnits := net.TargetScaling()
	for i, row := range rows {
		d.x.SetRow(i, lists.Map(row[:sources], func(v float32) float64 { return float64(v) }))
		if label := scored.Label(i); label >= 0 {
			d.y.Set(i, label, 1)
		}
		for k, target := range scored.Targets(i) {
			if hasUnits {
				target = (target - units.Mean[k]) / units.Deviation[k]
			}
			d.y.Set(i, k, float64(target))
		}
		for k, added := range row[sources:] {
			d.y.Set(i, k, d.y.At(i, k)-float64(added))
		}
	}
	return d, nil
}

// center subtracts some means from each row, by default those of the columns, and returns them.
func center(m *mat.Dense, means []float64) []float64 {
	rows, columns := m.Dims()
	if means == nil {
		means = make([]float64, columns)
		for i := range rows {
			floats.AddScaled(means, 1/float64(rows), m.RawRowView(i))
		}
	}
	for i := range rows {
		floats.Sub(m.RawRowView(i), means)
	}
	return means
}

// solver returns the function from a penalty to the weights. It solves the smaller of the primal and the dual system.
func (d design) solver() func(penalty float64) (weights *mat.Dense, ok bool) {
	rows, columns := d.x.Dims()
	side, right := d.x.T(), new(mat.Dense)
	if rows < columns {
		side, right = d.x, d.y
	} else {
		right.Mul(side, d.y)
	}
	var products mat.Dense
	products.Mul(side, side.T())
	size, unit := min(rows, columns), max(products.Trace()/float64(columns), 1e-30)
	return func(penalty float64) (*mat.Dense, bool) {
		system := mat.NewSymDense(size, slices.Clone(products.RawMatrix().Data))
		for i := range size {
			system.SetSym(i, i, system.At(i, i)+penalty*unit)
		}
		var factor mat.Cholesky
		var solution, weights mat.Dense
		if !factor.Factorize(system) || factor.SolveTo(&solution, right) != nil {
			return nil, false
		}
		if rows >= columns {
			return &solution, true
		}
		weights.Mul(d.x.T(), &solution)
		return &weights, true
	}
}

func (r *Ridge) solve(s *State, readOut *layers.Synapses, front *layers.Network) error {
	fitted, err := designOf(s.ctx, s.Net, front, s.Train)
	if err != nil {
		return err
	}
	xMeans, yMeans, held := center(fitted.x, nil), center(fitted.y, nil), fitted
	if s.Validation != nil {
		if held, err = designOf(s.ctx, s.Net, front, s.Validation); err != nil {
			return err
		}
		center(held.x, xMeans)
		center(held.y, yMeans)
	}
	penalties := []float64{10, 1, 0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8}
	if r.Penalty > 0 {
		penalties = []float64{r.Penalty}
	}
	var best *mat.Dense
	solve, least := fitted.solver(), math.Inf(1)
	for _, penalty := range penalties {
		if weights, ok := solve(penalty); s.ctx.Err() != nil {
			return s.ctx.Err()
		} else if ok && held.miss(weights) < least {
			best, least, r.used = weights, held.miss(weights), penalty
		}
	}
	if best == nil {
		return fmt.Errorf("the ridge read-out has no solution with the penalties %v, want a larger one", penalties)
	}
	setReadOut(readOut, best, xMeans, yMeans, s.Net.Loss().Head(), held)
	return nil
}

func (d design) miss(weights *mat.Dense) float64 {
	var misses mat.Dense
	misses.Mul(d.x, weights)
	misses.Sub(&misses, d.y)
	return misses.Norm(2)
}

func setReadOut(l *layers.Synapses, weights *mat.Dense, xMeans, yMeans []float64, head layers.Head, held design) {
	factor, zero := 1.0, 0.0
	if head != layers.Identity {
		factor, zero = held.sharpness(weights, yMeans, head), 0.5
	}
	for i, e := range l.Wiring().All() {
		l.Weights().Values()[i] = float32(factor * weights.At(e.Source, e.Target))
	}
	for k, mean := range yMeans {
		l.Bias().Values()[k] = float32(factor * (mean - zero - floats.Dot(xMeans, mat.Col(nil, k, weights))))
	}
}

// sharpness returns the factor on the scores that gives the least cross-entropy. The targets are smoothed by one
// sample's worth, or a few rows without a mistake would call for certainty.
func (d design) sharpness(weights *mat.Dense, yMeans []float64, head layers.Head) (best float64) {
	var scores mat.Dense
	scores.Mul(d.x, weights)
	rows, classes := scores.Dims()
	least, smoothing := math.Inf(1), 1/float64(rows+1)
	for factor := 0.5; factor < 100; factor *= 1.2 {
		loss := 0.0
		for i := range rows {
			logits := lists.Map(lists.Indices(classes), func(k int) float64 { return factor * (scores.At(i, k) + yMeans[k] - 0.5) })
			for k, logit := range logits {
				target := d.y.At(i, k) + yMeans[k]
				if head == layers.Softmax {
					loss += (floats.LogSumExp(logits) - logit) * (target*(1-smoothing) + smoothing/float64(classes))
				} else {
					loss += floats.LogSumExp([]float64{0, logit}) - logit*(target*(1-smoothing)+smoothing/2)
				}
			}
		}
		if loss < least {
			best, least = factor, loss
		}
	}
	return best
}
