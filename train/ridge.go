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

// A design has the inputs of a read-out and some of its targets, a row for each prediction. The network multiplies
// the read-out's results by the factor of their row, and the inputs here have that factor too.
type design struct {
	targets []int
	x, y    *mat.Dense
	factors []float64
}

// designsOf returns one for all targets, or one for each if their results have factors.
func designsOf(ctx context.Context, net, front *layers.Network, set *samples.Set) ([]design, error) {
	scored, sources, outputs := set.Scored(), net.ReadOut().Wiring().Sources(), set.Outputs()
	hasTerms, hasFactors := front.Outputs() > sources, front.Outputs() > sources+outputs
	groups := [][]int{lists.Indices(outputs)}
	if hasFactors {
		groups = slices.Collect(slices.Chunk(groups[0], 1))
	}
	width := float64(front.Outputs())
	if err := memory.Check("the ridge read-out", float64(len(groups))*(12*float64(scored.Len())*width+24*width*width)); err != nil {
		return nil, err
	}
	if set.LacksTargets() {
		return nil, errors.New("some targets are missing, which a ridge read-out cannot pass over: want gradient steps, which --epochs asks for")
	}
	rows, err := front.PredictSet(ctx, set)
	if err != nil {
		return nil, err
	}
	designs := lists.Map(groups, func(targets []int) design {
		x, y := mat.NewDense(len(rows), sources, nil), mat.NewDense(len(rows), len(targets), nil)
		return design{targets, x, y, slices.Repeat([]float64{1}, len(rows))}
	})
	units, _ := net.TargetScaling()
	for i, row := range rows {
		wanted := standardTargets(scored, i, units)
		for k := 0; hasTerms && k < outputs; k++ {
			wanted[k] -= float64(row[sources+k])
		}
		for _, d := range designs {
			if hasFactors {
				d.factors[i] = float64(row[sources+outputs+d.targets[0]])
			}
			d.x.SetRow(i, lists.Map(row[:sources], func(v float32) float64 { return d.factors[i] * float64(v) }))
			d.y.SetRow(i, lists.Pick(wanted, d.targets))
		}
	}
	return designs, nil
}

// standardTargets returns those of a sample, in some units unless those are zero. A label becomes a one-hot row.
func standardTargets(set *samples.Set, i int, units samples.Scaling) []float64 {
	targets := make([]float64, set.Outputs())
	if label := set.Label(i); label >= 0 {
		targets[label] = 1
	}
	for k, target := range set.Targets(i) {
		if units.Mean != nil {
			target = (target - units.Mean[k]) / units.Deviation[k]
		}
		targets[k] = float64(target)
	}
	return targets
}

// means returns the row whose multiples by the factors come closest to the rows of a matrix.
func (d design) means(m *mat.Dense) []float64 {
	var means mat.VecDense
	means.MulVec(m.T(), mat.NewVecDense(len(d.factors), d.factors))
	means.ScaleVec(1/floats.Dot(d.factors, d.factors), &means)
	return means.RawVector().Data
}

// center takes away from each row what a bias can give.
func (d design) center(xMeans, yMeans []float64) {
	for i, factor := range d.factors {
		floats.AddScaled(d.x.RawRowView(i), -factor, xMeans)
		floats.AddScaled(d.y.RawRowView(i), -factor, yMeans)
	}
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

// A problem is a centered design to fit, and one to choose the penalty on.
type problem struct {
	held           design
	xMeans, yMeans []float64
	solve          func(penalty float64) (weights *mat.Dense, ok bool)
}

func problemsOf(s *State, front *layers.Network) ([]problem, error) {
	fitted, err := designsOf(s.ctx, s.Net, front, s.Train)
	held := fitted
	if err == nil && s.Validation != nil {
		held, err = designsOf(s.ctx, s.Net, front, s.Validation)
	}
	if err != nil {
		return nil, err
	}
	var problems []problem
	for i, d := range fitted {
		xMeans, yMeans := d.means(d.x), d.means(d.y)
		if d.center(xMeans, yMeans); s.Validation != nil {
			held[i].center(xMeans, yMeans)
		}
		problems = append(problems, problem{held[i], xMeans, yMeans, d.solver()})
	}
	return problems, nil
}

// solveAll returns the weights of each problem at one penalty, and their squared error. It is infinite if one has none.
func solveAll(problems []problem, penalty float64) (solutions []*mat.Dense, squares float64) {
	for _, p := range problems {
		weights, ok := p.solve(penalty)
		if !ok {
			return nil, math.Inf(1)
		}
		var misses mat.Dense
		misses.Mul(p.held.x, weights)
		misses.Sub(&misses, p.held.y)
		solutions, squares = append(solutions, weights), squares+math.Pow(misses.Norm(2), 2)
	}
	return solutions, squares
}

func (r *Ridge) solve(s *State, readOut *layers.Synapses, front *layers.Network) error {
	problems, err := problemsOf(s, front)
	if err != nil {
		return err
	}
	penalties := []float64{10, 1, 0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8}
	if r.Penalty > 0 {
		penalties = []float64{r.Penalty}
	}
	var best []*mat.Dense
	least := math.Inf(1)
	for _, penalty := range penalties {
		if solutions, squares := solveAll(problems, penalty); s.ctx.Err() != nil {
			return s.ctx.Err()
		} else if squares < least {
			best, least, r.used = solutions, squares, penalty
		}
	}
	if best == nil {
		return fmt.Errorf("the ridge read-out has no solution with the penalties %v, want a larger one", penalties)
	}
	for i, p := range problems {
		p.setReadOut(readOut, best[i], s.Net.Loss().Head())
	}
	return nil
}

// setReadOut sets the weights and biases of the problem's targets, which follow one another.
func (p problem) setReadOut(l *layers.Synapses, weights *mat.Dense, head layers.Head) {
	factor, zero, first := 1.0, 0.0, p.held.targets[0]
	if head != layers.Identity {
		factor, zero = p.held.sharpness(weights, p.yMeans, head), 0.5
	}
	for i, e := range l.Wiring().All() {
		if k := e.Target - first; k >= 0 && k < len(p.yMeans) {
			l.Weights().Values()[i] = float32(factor * weights.At(e.Source, k))
		}
	}
	for k, mean := range p.yMeans {
		l.Bias().Values()[first+k] = float32(factor * (mean - zero - floats.Dot(p.xMeans, mat.Col(nil, k, weights))))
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
