package kernel

import "github.com/coppice-ml/coppice/internal/lists"

const (
	// soloPieceBytes is the size of the input channels of a piece.
	soloPieceBytes = 32 << 10
	// copyFrom is the number of edges from each channel of a pointwise convolution that are worth an aligned copy of it.
	copyFrom = 8
)

// A SoloConv convolves one image with fixed weights.
type SoloConv interface {
	// Scratch returns the number of floats that Forward works in.
	Scratch() int
	// Forward sets y, which needs the capacity for a [Margin] after it, to the convolution of an image between its
	// margins. A convolution without groups adds a base of y's size before its clamp, unless that is nil.
	Forward(y, base, framed, scratch []float32)
}

// NewSoloConv returns the convolution with a copy of the weights, and of a bias for each filter.
func NewSoloConv(geometry Convolution, m *Matrix, weights, bias []float32, clamp Clamp) SoloConv {
	require(len(weights) == m.Edges() && len(bias) == m.rows, "a matrix needs one weight per edge, and one bias per row")
	if geometry.hasSoloDepthwise() {
		return newSoloDepthwise(geometry, m, weights, lists.Map(bias, func(b float32) Factors {
			k := clamp.Factors()
			k.Shift = b
			return k
		}))
	}
	positions := geometry.In.Height * geometry.In.Width
	c := &stripConv[float32]{Convolution: geometry, clamp: clamp, pitch: positions, paddings: make([]uint32, geometry.In.Channels)}
	readsInPlace := geometry.isPointwise() && positions >= soloStrip && m.Edges() < copyFrom*geometry.In.Channels
	c.cut(m, readsInPlace, func(p *soloPiece[float32]) stripSetter[float32] {
		inBlock := blockSize(p.In.Channels, readBytes/p.channelBytes, m.density()*float64(len(p.offsets)))
		product := newStripProduct(p.rows(inBlock))
		product.load(p.edgesOf(weights))
		product.loadBias(bias[p.firstOut:], p.outPitch)
		return product
	})
	return c
}

// A stripSetter is a product of whole rows, which computes one strip of them at a time.
type stripSetter[E element] interface {
	set(y, base []float32, x []E, s stripShape, c Clamp)
}

// A stripConv takes an image a piece, a band and a strip at a time. Each strip goes from the registers to its place in the result.
type stripConv[E element] struct {
	Convolution
	clamp    Clamp
	pitch    int      // of the input's channels
	paddings []uint32 // of each of them
	pieces   []*soloPiece[E]
	scratch  int
}

type soloPiece[E element] struct {
	piece
	*soloBands
	// outPitch is that of the result's channels. If those are shorter than a strip, it is that of a copy of them.
	outPitch int
	product  stripSetter[E]
}

func (p *soloPiece[E]) isShort() bool { return p.positions < soloStrip }

// rows returns all of the piece's, in blocks of so many input channels.
func (p *soloPiece[E]) rows(inBlock int) [][]bundle {
	return byWholeRow(p.terms(p.offsets, p.inPitch, p.outPitch, inBlock), p.Out.Channels, p.outPitch)
}

// cut makes the pieces, each with its product.
func (c *stripConv[E]) cut(m *Matrix, readsInPlace bool, product func(p *soloPiece[E]) stripSetter[E]) {
	const leastChannels = 8 // for which a call of a kernel is worth its cost
	size := sizeOf[E]()
	for i, own := range c.Convolution.pieces(m, max(leastChannels, soloPieceBytes/(size*c.pitch))) {
		p := &soloPiece[E]{piece: own, outPitch: c.Out.Height * c.Out.Width}
		switch {
		case readsInPlace:
			p.soloBands = inPlace(p.Convolution, c.pitch, size)
		case i > 0 && p.Convolution == c.pieces[i-1].Convolution:
			p.soloBands = c.pieces[i-1].soloBands
		default:
			p.soloBands = newSoloBands(p.Convolution, size)
		}
		if p.isShort() {
			p.outPitch = soloStrip
		}
		p.product = product(p)
		c.pieces, c.scratch = append(c.pieces, p), max(c.scratch, p.shortSize()+p.copiesSize())
	}
}

// shortSize and copiesSize return the floats of the two parts of the scratch.
func (p *soloPiece[E]) shortSize() int {
	if !p.isShort() {
		return 0
	}
	return p.Out.Channels * soloStrip
}

func (p *soloPiece[E]) copiesSize() int {
	if p.spreads == nil {
		return 0
	}
	return (p.In.Channels*p.inPitch + soloStrip) * sizeOf[E]() / 4
}

// Scratch implements [SoloConv].
func (c *stripConv[E]) Scratch() int { return c.scratch }

// Forward implements [SoloConv] for floats.
func (c *stripConv[E]) Forward(y, base []float32, framed []E, scratch []float32) {
	require(len(y) == c.Out.Size() && len(scratch) >= c.scratch, "an image does not fit its convolution")
	positions := c.Out.Height * c.Out.Width
	for _, p := range c.pieces {
		short, copies := scratch[:p.shortSize()], elementsOf[E](scratch[p.shortSize():])
		for band, first := range p.firsts {
			x, at := framed[Margin+p.firstIn*c.pitch:], p.firstOut*positions+first
			if p.spreads != nil {
				spreadChannels(p.spreads[band], copies, framed[p.firstIn*c.pitch:], c.paddings[p.firstIn:][:p.In.Channels], p.inPitch, c.pitch)
				x = copies
			}
			if p.isShort() {
				p.setShort(y[at:], from(base, at), x, short, c.clamp)
			} else {
				p.setBand(y[at:], from(base, at), x, c.clamp)
			}
		}
	}
}

// setBand takes the widest strips that fit. The last may overlap the one before it.
func (p *soloPiece[E]) setBand(y, base []float32, x []E, c Clamp) {
	for done, size := 0, strip*Depth(); done < p.positions; done += size {
		for left := p.positions - done; size > Width && (size >= 2*left || size > p.positions); {
			size /= 2
		}
		at := min(done, p.positions-size)
		p.product.set(y[at:], from(base, at), x[at:], sideBySide(size), c)
	}
}

// setShort computes one strip in some room, and keeps the part that the result has.
func (p *soloPiece[E]) setShort(y, base []float32, x []E, room []float32, c Clamp) {
	if base != nil {
		for channel := range p.Out.Channels {
			copy(room[channel*soloStrip:][:p.positions], base[channel*p.positions:])
		}
		base = room
	}
	p.product.set(room, base, x, sideBySide(roundUp(p.positions, Width)), c)
	for channel := range p.Out.Channels {
		copy(y[channel*p.positions:][:p.positions], room[channel*soloStrip:])
	}
}
