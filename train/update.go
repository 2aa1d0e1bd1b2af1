package train

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers"
)

// An Updater applies any optimizer to parameters that have their gradients, and keeps
// the moments with them. [Fit] and pruning.Solver both step through one.
type Updater struct {
	rule
	optimizer Optimizer
	foreign   *foreignSolver // nil for one of this package's
	params    []*layers.Param
	clipNorm  float64
	threads   int
	inFit     bool
	pieces    []piece
}

// NewUpdater returns an updater that uses all cores, and does not clip.
func NewUpdater(o Optimizer, params []*layers.Param) (*Updater, error) {
	r, own, err := ruleOf(o)
	u := &Updater{rule: r, optimizer: o, params: params, clipNorm: Off, threads: parallel.Threads(0)}
	if !own {
		u.foreign, u.update.Rate = newForeignSolver(o), 1
	}
	return u, err
}

// Step takes the step with the given number, counted from 1, with the settings that the optimizer has now.
func (u *Updater) Step(number int) (err error) {
	if u.foreign == nil {
		if u.rule, _, err = ruleOf(u.optimizer); err != nil {
			return err
		}
	}
	return u.apply(number, u.update.Rate)
}

// A piece is the unit of work: a stretch of one parameter.
type piece struct {
	values, grad []float32
	moments      [][]float32
	from, to     int
	squares      float64
}

const pieceLength = 4096

// apply takes a step at the given rate. For another package's solver that is a factor on its own.
func (u *Updater) apply(step int, rate float64) (err error) {
	u.pieces = u.pieces[:0]
	for _, p := range u.params {
		if !p.Trains() {
			continue
		}
		moments := lists.Map(u.moments, p.Slot)
		for from, n := 0, len(p.Values()); from < n; from += pieceLength {
			u.pieces = append(u.pieces, piece{values: p.Values(), grad: p.Grad(), moments: moments, from: from, to: min(from+pieceLength, n)})
		}
	}
	// A thread then takes the same part of each parameter, as it did when the gradient was summed.
	slices.SortStableFunc(u.pieces, func(a, b piece) int { return cmp.Compare((a.from+a.to)*len(b.values), (b.from+b.to)*len(a.values)) })
	update := u.update
	update.Step, update.Rate, update.Scale = step, rate, 1
	if u.clipNorm != Off {
		update.Scale = min(1, u.clipNorm/u.norm())
	}
	if u.stepper == nil {
		err = check.Safely(func() error { return u.delegate(update) })
	} else {
		stepper := u.stepper(update)
		parallel.For(u.threads, len(u.pieces), func(i int) {
			p := &u.pieces[i]
			stepper.Apply(p.values, p.grad, p.moments, p.from, p.to)
		})
	}
	for _, p := range u.params {
		p.EnforceSigns()
	}
	if err != nil {
		return fmt.Errorf("optimizer %s: %w", u.name, err)
	}
	return nil
}

// delegate hands a step to the user's code, with copies of the gradients.
func (u *Updater) delegate(k kernel.Update) error {
	var updates []Update
	for _, p := range u.params {
		if p.Trains() && len(p.Values()) > 0 {
			grad := lists.Map(p.Grad(), func(g float32) float32 { return g * float32(k.Scale) })
			updates = append(updates, Update{p.Name(), p.Role(), p.Values(), grad, float32(k.Rate), k.Step, p, u.inFit})
		}
	}
	if u.foreign != nil {
		return u.foreign.step(updates, float32(k.Rate))
	}
	for _, update := range updates {
		u.custom(update)
	}
	return nil
}

func (u *Updater) norm() float64 {
	parallel.For(u.threads, len(u.pieces), func(i int) {
		p := &u.pieces[i]
		p.squares = kernel.SumSquares(p.grad[p.from:p.to])
	})
	var sum float64
	for _, p := range u.pieces {
		sum += p.squares
	}
	return math.Sqrt(sum)
}

// String describes the optimizer's settings, other than its rate.
func (u *Updater) String() string { return u.describe(0) }

// Restart drops all moments.
func (u *Updater) Restart() {
	for _, p := range u.params {
		for _, name := range lists.Filter(p.Slots(), isMoment) {
			p.DropSlot(name)
		}
	}
	if u.foreign != nil {
		u.foreign.restarted = true
	}
}

// Resumable returns an error if the optimizer has state that no checkpoint can hold.
func (u *Updater) Resumable() error {
	if u.foreign == nil || u.foreign.first.all == traceOf(u.optimizer).all {
		return nil
	}
	return fmt.Errorf("optimizer %s has state of its own, which a checkpoint cannot hold: want one of package train, such as train.Custom", u.name)
}
