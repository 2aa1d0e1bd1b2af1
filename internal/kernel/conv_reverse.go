package kernel

import "github.com/coppice-ml/coppice/internal/parallel"

// ConvGradients are the arguments of [Conv.Backward]. A result that is nil is not computed.
type ConvGradients struct {
	Weights, Bias []float32
	DX            []Lanes
	// DY counts only where Y is above Floor.
	DY, Y, X []Lanes
	Floor    float32
	Samples  int
}

// maxParts bounds the partial sums of a gradient.
const maxParts = 16

// Backward computes the gradients for a batch. Each part of the batch has sums
// of its own, which are added in order, so the result does not depend on the threads.
func (c *Conv) Backward(threads int, g ConvGradients) {
	c.backwardIn(parallel.Cuts(threads, min(Groups(g.Samples), maxParts), c.Out.Size()*c.depth), threads, g)
}

func (c *Conv) backwardIn(cuts, threads int, g ConvGradients) {
	if g.DX != nil {
		if c.backward == nil {
			c.backward = newStripProduct(c.terms(c.m, true))
		}
		c.backward.load(c.weights)
	}
	dots := new(stripDots)
	if g.Weights != nil {
		require(len(g.Weights) == c.m.Edges(), "a gradient needs one value per edge")
		if c.dots == nil {
			c.dots = newStripDots(c.terms(c.m, false))
		}
		dots = c.dots
	}
	groups, biasSize := Groups(g.Samples), 2*c.Out.Channels*c.depth
	parts, size := min(groups, maxParts), roundUp(dots.size+biasSize, Width)
	space := partialSums.borrow(parts * size)
	defer partialSums.Put(space)
	all := space.take(parts * size)
	shares := c.shares(cuts, &g, dots)
	parallel.For(threads, parts*len(shares), func(i int) {
		part, s := i/len(shares), shares[i%len(shares)]
		sums := all[part*size:][:size]
		if s.bias {
			clear(sums[:biasSize])
		}
		s.sums = sums[biasSize+s.firstSum:][:s.dots.size]
		clear(s.sums)
		for group := part * groups / parts; group < (part+1)*groups/parts; group++ {
			c.backwardGroup(&g, group, &s, sums[:biasSize])
		}
	})
	forSpans(threads, biasSize+dots.size, func(from, to int) {
		for part := 1; part < parts; part++ {
			Add(all[from:to], all[from:to], all[part*size:][from:to])
		}
	})
	dots.sort(g.Weights, all[biasSize:])
	for channel := range g.Bias {
		g.Bias[channel] = 0
		for _, v := range all[2*channel*c.depth:][:c.depth] {
			g.Bias[channel] += v
		}
	}
}

// A share is some of the work on a group: the gradient of the bias or not, that of some weights, and some rows of dx.
type share struct {
	bias     bool
	dots     stripDots
	firstSum int
	sums     []float32
	from, to int
}

// shares cuts the work on a group into about n. No sum is divided, so that has no effect on the result.
func (c *Conv) shares(n int, g *ConvGradients, dots *stripDots) (shares []share) {
	rows := c.In.Height
	if g.DX == nil {
		rows = 0
	}
	if n == 1 {
		return []share{{bias: true, dots: *dots, to: rows}}
	}
	cuts, firstSum := max(1, min(n, len(dots.blocks))), 0
	for i := range cuts {
		own := stripDotsOf(parallel.Slice(dots.blocks, parallel.Cut{Index: i, Of: cuts}))
		shares, firstSum = append(shares, share{bias: i == 0, dots: own, firstSum: firstSum}), firstSum+own.size
	}
	for i, bands := 0, min(n, (rows+leastBand-1)/leastBand); i < bands; i++ {
		shares = append(shares, share{from: i * rows / bands, to: (i + 1) * rows / bands})
	}
	return shares
}

// leastBand is the number of rows of dx that are worth computing those at their border twice.
const leastBand = 8

// outputRows returns those that a share needs.
func (c *Conv) outputRows(s *share) (first, end int) {
	if s.bias || s.dots.size > 0 {
		return 0, c.Out.Height
	}
	end = min(c.Out.Height, (s.to-1+c.Padding[0])/c.Stride[0]+1)
	return min(end-1, max(0, s.from+c.Padding[0]-c.reach(0)+c.Stride[0])/c.Stride[0]), end
}

func (c *Conv) backwardGroup(g *ConvGradients, group int, s *share, biasSums []float32) {
	dx, dy, y, x := c.In.Group(g.DX, group), c.Out.Group(g.DY, group), c.Out.Group(g.Y, group), c.In.Group(g.X, group)
	space := scratch.borrow(2*c.inSize() + c.outSize())
	defer scratch.Put(space)
	padded, dPadded, dz := space.take(c.inSize()), space.take(c.inSize()), view{space.take(c.outSize()), c.outPitch, c.depth}
	clear(dz.data) // the columns that fill up the last strip stay zero
	row, end := c.outputRows(s)
	gate, ready, done := []Factors{{Scale: 1, Floor: g.Floor}}, min(row*c.Stride[0], s.from+c.Padding[0]), s.from
	for ; row < end; row++ {
		active.blend.on(c.Out.Channels, c.Out.Width, gate, dz, c.Out.row(dy, row), c.Out.row(y, row), c.Out.row(y, row))
		if s.bias && g.Bias != nil {
			addMoments(biasSums, c.Out.Channels, c.Out.Width, unchanged, dz, dz, dz)
		}
		first := row * c.Stride[0]
		if s.dots.size > 0 {
			for r := max(ready, first); r < c.end(row); r++ {
				c.pad(padded, x, r)
			}
			s.dots.add(s.sums, dz.data, padded[first*c.rowPitch:], c.strips)
		}
		if s.from < s.to {
			// The rows before finished are complete after this one. The last also has those that no window reads.
			cleared, finished := c.end(row), min(first+c.Stride[0], c.end(row))-c.Padding[0]
			if row == end-1 {
				cleared, finished = max(cleared, min(s.to+c.Padding[0], c.end(c.Out.Height-1))), s.to
			}
			clear(dPadded[ready*c.rowPitch : cleared*c.rowPitch])
			c.backward.add(dPadded[first*c.rowPitch:], dz.data, c.strips)
			for ; done < min(finished, s.to); done++ {
				c.unpad(dx, dPadded, done)
			}
		}
		ready = c.end(row)
	}
}

// Probe is [Conv.Backward] for a matrix without weights, so g.DX must be nil.
func Probe(threads int, geometry Convolution, m *Matrix, g ConvGradients) {
	(&Conv{frame: newFrame(geometry), m: m}).Backward(threads, g)
}
