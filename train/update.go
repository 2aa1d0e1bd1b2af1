package train

import (
	"math"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/layers"
)

// An updater applies an optimizer's rule to a network's parameters, on all cores.
type updater struct {
	rule
	params   []*layers.Param
	clipNorm float64
	threads  int
	pieces   []piece
}

// A piece is the unit of work: a stretch of one parameter.
type piece struct {
	values, grad []float32
	moments      [][]float32
	from, to     int
	squares      float64
}

const pieceLength = 4096

// apply takes the given step, counted from 1, at the given rate.
func (u *updater) apply(step int, rate float64) {
	u.pieces = u.pieces[:0]
	for _, p := range u.params {
		if p.Frozen {
			continue
		}
		moments := make([][]float32, len(u.moments))
		for i, name := range u.moments {
			moments[i] = p.Slot(name)
		}
		for from, n := 0, len(p.Values()); from < n; from += pieceLength {
			u.pieces = append(u.pieces, piece{values: p.Values(), grad: p.Grad(), moments: moments, from: from, to: min(from+pieceLength, n)})
		}
	}
	update := u.update
	update.Step, update.Rate, update.Scale = step, rate, 1
	if u.clipNorm != Off {
		update.Scale = min(1, u.clipNorm/u.norm())
	}
	stepper := u.stepper(update)
	parallel.For(u.threads, len(u.pieces), func(i int) {
		p := &u.pieces[i]
		stepper.Apply(p.values, p.grad, p.moments, p.from, p.to)
	})
}

func (u *updater) norm() float64 {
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

// forget drops all moments.
func (u *updater) forget() {
	for _, p := range u.params {
		for _, name := range u.moments {
			p.DropSlot(name)
		}
	}
}
