package kernel

import "github.com/coppice-ml/coppice/internal/parallel"

// ConvGradients are the arguments of [Conv.Backward]. A result that is nil is not computed.
type ConvGradients struct {
	Weights, Bias []float32
	DX            []Lanes
	// DY counts only where Y is within the clamp. If that is [NoClamp], Y is not read.
	DY, Y, X []Lanes
	Clamp    Clamp
	Samples  int

	gate []Factors
}

// maxParts bounds the partial sums of a gradient.
const maxParts = 16

// Backward computes the gradients for a batch. Each part of the batch has sums
// of its own, which are added in order, so the result does not depend on the threads.
func (c *Conv) Backward(threads int, g ConvGradients) {
	pieces := max(len(c.pieces), 1)
	units := min(Groups(g.Samples), maxParts) * pieces
	c.backwardIn(parallel.Cuts(threads, units, c.Out.Size()*Depth()/pieces), threads, g)
}

func (c *Conv) backwardIn(cuts, threads int, g ConvGradients) {
	require(g.Weights == nil || len(g.Weights) == c.m.Edges(), "a gradient needs one value per edge")
	g.gate = []Factors{g.Clamp.Factors()}
	if g.Clamp == NoClamp {
		g.Y = nil
	}
	if c.depthwise != nil {
		c.depthwise.backward(threads, &g)
		return
	}
	// The sums of a part are those of the bias, and then those of each share's weights.
	var shares []share
	biasSize := 2 * c.Out.Channels * Depth()
	used, firstSums := biasSize, make([]int, len(c.pieces))
	for i, p := range c.pieces {
		p.prepare(&g)
		firstSums[i] = used
		for _, s := range p.shares(cuts, &g) {
			s.firstSum, used = used, used+s.dots.size
			shares = append(shares, s)
		}
	}
	groups := Groups(g.Samples)
	parts, size := min(groups, maxParts), roundUp(used, Width)
	space := partialSums.borrow(parts * size)
	defer partialSums.Put(space)
	all := space.take(parts * size)
	parallel.For(threads, parts*len(shares), func(i int) {
		part, s := i/len(shares), shares[i%len(shares)]
		sums := all[part*size:][:size]
		s.sums = sums[s.firstSum:][:s.dots.size]
		if s.hasBias {
			s.biasSums = sums[2*s.firstOut*Depth():][:2*s.Out.Channels*Depth()]
		}
		clear(s.sums)
		clear(s.biasSums)
		for group := part * groups / parts; group < (part+1)*groups/parts; group++ {
			s.backward(&g, group)
		}
	})
	first := biasSize
	if g.Bias != nil {
		first = 0
	}
	forSpans(threads, used-first, func(from, to int) {
		total := all[first+from : first+to]
		for part := 1; part < parts; part++ {
			Add(total, total, all[part*size+first:][from:to])
		}
	})
	for i := 0; g.Weights != nil && i < len(c.pieces); i++ {
		c.pieces[i].dots.sort(c.pieces[i].edgesOf(g.Weights), all[firstSums[i]:])
	}
	for channel := range g.Bias {
		g.Bias[channel] = 0
		for _, v := range all[2*channel*Depth():][:Depth()] {
			g.Bias[channel] += v
		}
	}
}

// prepare makes what some gradients need.
func (p *convPiece) prepare(g *ConvGradients) {
	if givesDX := g.DX != nil; p.reverse == nil || givesDX && !p.reverse.givesDX {
		p.reverse, p.dots = newReverse(&p.frame, givesDX), nil
	}
	if g.DX != nil {
		p.reverse.load(&p.frame, p.weights)
	}
	if g.Weights != nil && p.dots == nil {
		p.dots = newStripDots(p.terms(p.reverse.pitch))
	}
}

// A share is some of the work on a piece of a group: the gradient of the bias or not, that of some weights, and some
// rounds of the rows of dx.
type share struct {
	*convPiece
	hasBias  bool
	dots     stripDots
	from, to int

	firstSum       int
	sums, biasSums []float32
}

// leastBand is the number of rows of dx that are worth copying those at their border twice.
const leastBand = 8

// shares cuts the work on a group into about n. No sum is divided, so that has no effect on the result.
func (p *convPiece) shares(n int, g *ConvGradients) (shares []share) {
	var dots stripDots
	if g.Weights != nil {
		dots = *p.dots
	}
	rounds, hasBias := p.reverse.rounds(&p.frame), g.Bias != nil
	if g.DX == nil {
		rounds = 0
	}
	if n == 1 {
		return []share{{convPiece: p, hasBias: hasBias, dots: dots, to: rounds}}
	}
	cuts := max(1, min(n, len(dots.blocks)))
	for i := range cuts {
		own := stripDotsOf(parallel.Slice(dots.blocks, parallel.Cut{Index: i, Of: cuts}))
		shares = append(shares, share{convPiece: p, hasBias: hasBias && i == 0, dots: own})
	}
	for i, bands := 0, min(n, rounds, (p.In.Height+leastBand-1)/leastBand); i < bands; i++ {
		shares = append(shares, share{convPiece: p, from: i * rounds / bands, to: (i + 1) * rounds / bands})
	}
	return shares
}

func (s *share) backward(g *ConvGradients, group int) {
	f, r := &s.frame, s.reverse
	dx, x := s.in.whole.Group(g.DX, group), s.in.whole.Group(g.X, group)
	padded, dz := f.inputRows(), r.gradientRows(f)
	space := scratch.borrow(padded.size() + dz.size() + r.sumsSize(f))
	defer scratch.Put(space)
	padded.data, dz.data = space.take(padded.size()), space.take(dz.size())
	sums := space.take(r.sumsSize(f))
	pad := func(dst []float32, row int) { f.pad(dst, x, row) }
	gate := func(dst []float32, row int) { s.gate(dst, g, group, row) }
	outputRows := 0
	if s.hasBias || s.dots.size > 0 {
		outputRows = f.Out.Height
	}
	for row := s.from; row < max(s.to, outputRows); row++ {
		window := dz.from(row+r.rows.least, gate)
		own := r.center(f, window)
		next := func(batch []Lanes) []float32 {
			return s.out.rows(s.out.whole.Group(batch, group), row+r.rows.most+1, 1)
		}
		if s.hasBias && row < outputRows {
			addMoments(s.biasSums, f.Out.Channels, f.Out.Width, unchanged, own, own)
		}
		if s.dots.size > 0 && row < outputRows {
			s.dots.add(s.sums, own.data, padded.from(row*f.Stride[0], pad), f.strips, ahead{f.nextRows(x, row), next(g.DY)})
		}
		if row < s.to {
			r.setRound(f, dx, window, sums, row, next(g.Y))
		}
	}
}

// gate copies a row of the gradient of the sums, with zeros around it.
func (p *convPiece) gate(dst []float32, g *ConvGradients, group, row int) {
	if row < 0 || row >= p.Out.Height {
		if !p.reverse.isApart { // whose products skip such rows
			clear(dst)
		}
		return
	}
	channels, left := p.Out.Channels, p.reverse.left
	all, dy := view{dst, p.reverse.pitch, p.depth}, p.out.whole.Group(g.DY, group)
	p.out.eachRun(dy, row, 0, 1, p.Out.Width, func(own view, at, n int) {
		if g.Clamp == NoClamp {
			active.affine.unary(channels, n, unchanged, fromColumn(all, left+at), own)
			return
		}
		y := view{p.out.whole.Group(g.Y, group)[len(dy)-len(own.data):], own.pitch, own.step}
		active.blend.on(channels, n, g.gate, fromColumn(all, left+at), own, y, y)
	})
	clearOutside(all, channels, left, left+p.Out.Width, p.reverse.width)
}

// Probe is [Conv.Backward] for a matrix without weights, so g.DX must be nil.
func Probe(threads int, geometry Convolution, m *Matrix, g ConvGradients) {
	c := newConv(geometry, m)
	c.Backward(threads, g)
}
