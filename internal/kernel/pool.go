package kernel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Pool takes the maximum or the mean of each channel in a window. It works on one group in planes.
type Pool struct {
	In, Out Image
	Window
	average bool
	// shares has, for each number of rows of a window that count, the reciprocal of the values that do at each column.
	shares       [][]Factors
	countPadding bool
}

// NewPool returns a checked pool. A window of size 0 is the whole image, and a stride of 0 is the window's size.
func NewPool(in Image, w Window, average, countPadding bool) (_ *Pool, err error) {
	p := &Pool{In: in, average: average, countPadding: countPadding}
	w.Size = cmp.Or(w.Size, [2]int{in.Height, in.Width})
	if p.Window, p.Out, err = w.fit(in, in.Channels, w.Size); err != nil {
		return nil, err
	}
	for axis, positions := range []int{p.Out.Height, p.Out.Width} {
		for position := range positions {
			if from, to := p.Taps(in, axis, position); from == to {
				return nil, fmt.Errorf("the window %+v sees only padding at some place, want less padding", p.Window)
			}
		}
	}
	if !average {
		return p, nil
	}
	p.shares = make([][]Factors, w.Size[0]+1)
	for y := range p.Out.Height {
		for rows := p.counted(0, y); len(p.shares[rows]) < p.Out.Width; {
			p.shares[rows] = append(p.shares[rows], Factors{Scale: 1 / float32(rows*p.counted(1, len(p.shares[rows]))), Floor: NoFloor})
		}
	}
	return p, nil
}

// Taps returns the range of a window's taps along an axis that lie inside an image at a position.
func (w Window) Taps(in Image, axis, position int) (from, to int) {
	return inside(w.Place(axis, position, 0), w.Dilation[axis], w.Size[axis], [2]int{in.Height, in.Width}[axis])
}

func (p *Pool) counted(axis, position int) int {
	if p.countPadding {
		return p.Size[axis]
	}
	from, to := p.Taps(p.In, axis, position)
	return to - from
}

// eachTap calls do for each tap that an output row has inside the image: with the tap's row, its first
// column, the first output column that it serves, and their number.
func (p *Pool) eachTap(row int, do func(y, x, column, n int)) {
	for tapY, end := p.Taps(p.In, 0, row); tapY < end; tapY++ {
		for tapX := range p.Size[1] {
			if from, to := inside(p.Place(1, 0, tapX), p.Stride[1], p.Out.Width, p.In.Width); from < to {
				do(p.Place(0, row, tapY), p.Place(1, from, tapX), from, to-from)
			}
		}
	}
}

// divide sets a row of dst to one of src over the number of values in each window.
func (p *Pool) divide(dst []float32, dstRow int, src []float32, row int) {
	shares := p.shares[p.counted(0, row)]
	for from, to := 0, 1; from < len(shares); to++ {
		if to == len(shares) || shares[to] != shares[from] {
			active.affine.unary(p.In.Channels, to-from, shares[from:from+1], p.Out.at(dst, dstRow, from, 1), p.Out.at(src, row, from, 1))
			from = to
		}
	}
}

// Forward sets a cut of the rows of y to the pooled x.
func (p *Pool) Forward(y, x []float32, c parallel.Cut) {
	start, combine := lowest, active.greatest
	if p.average {
		start, combine = zeros, active.accumulate
	}
	for row, end := c.Range(p.Out.Height); row < end; row++ {
		active.fill.unary(p.In.Channels, p.Out.Width, start, p.Out.row(y, row), p.Out.row(y, row))
		p.eachTap(row, func(inY, inX, column, n int) {
			combine.unary(p.In.Channels, n, unchanged, p.Out.at(y, row, column, 1), p.In.at(x, inY, inX, p.Stride[1]))
		})
		if p.average {
			p.divide(y, row, y, row)
		}
	}
}

// Backward sets a cut of the channels of dx to the gradient of x. Of equal maxima, the first gets it.
func (p *Pool) Backward(dx, dy, y, x []float32, c parallel.Cut) {
	first, end := c.Range(p.In.Channels)
	if first == end {
		return
	}
	size, channels := p.Out.Offset(0, 1, 0), end-first
	space := scratch.borrow(size)
	defer scratch.Put(space)
	pending, cleared := space.take(size), 0
	at := func(m Image, group []float32, y, x, stride int) view {
		return fromChannel(m.at(group, y, x, stride), first)
	}
	for row := range p.Out.Height {
		for ; cleared < p.In.Height && (cleared <= p.Place(0, row, p.Size[0]-1) || row == p.Out.Height-1); cleared++ {
			clear(dx[p.In.Offset(first, cleared, 0):p.In.Offset(end, cleared, 0)])
		}
		if p.average {
			p.divide(pending, 0, dy, row)
		} else {
			copy(pending[p.Out.Offset(first, 0, 0):], dy[p.Out.Offset(first, row, 0):p.Out.Offset(end, row, 0)])
		}
		p.eachTap(row, func(inY, inX, column, n int) {
			dst, share := at(p.In, dx, inY, inX, p.Stride[1]), at(p.Out, pending, 0, column, 1)
			if p.average {
				active.accumulate.unary(channels, n, unchanged, dst, share)
			} else {
				active.route.on(channels, n, unchanged, dst, at(p.In, x, inY, inX, p.Stride[1]), at(p.Out, y, row, column, 1), share)
			}
		})
	}
}

// Winners returns, for each value of the output, the place in x of its first maximum.
func (p *Pool) Winners(x []float32) []int32 {
	winners := slices.Repeat([]int32{-1}, p.Out.Size()*Depth())
	for row := range p.Out.Height {
		p.eachTap(row, func(inY, inX, column, n int) {
			for i := range p.In.Channels * n {
				from, to := p.In.Offset(i/n, inY, inX+i%n*p.Stride[1]), p.Out.Offset(i/n, row, column+i%n)
				for s, best := range winners[to:][:Depth()] {
					if best < 0 || x[from+s] > x[best] {
						winners[to+s] = int32(from + s)
					}
				}
			}
		})
	}
	return winners
}
