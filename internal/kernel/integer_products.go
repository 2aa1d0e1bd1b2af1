package kernel

import "github.com/coppice-ml/coppice/internal/lists"

// This file has the products whose inputs and results are floats, and whose work is done in integers.

// An IntegerProduct multiplies tiles by fixed weights, up to two tiles at a time.
type IntegerProduct struct {
	rows, cols int
	quantizer  *Quantizer
	pitch      int // of the columns' levels
	strips     *integerStrips
}

// NewIntegerProduct returns the product for batches of so many tiles, with a copy of a bias for each row.
func NewIntegerProduct(n *Integers, bias []float32, tiles int) *IntegerProduct {
	p := &IntegerProduct{rows: n.m.rows, cols: n.m.cols, quantizer: n.clone(), pitch: min(tiles, 2) * Width}
	p.strips = newIntegerStrips(n.m.stripRows(p.pitch), Width, n.Weights, n.Steps, n.shifted(bias))
	return p
}

// IntegerScratch returns the number of floats that an [IntegerProduct] with so many columns works in.
func IntegerScratch(cols int) int { return cols * 2 * Width / 4 }

// Mul sets y to act(W x + bias).
func (p *IntegerProduct) Mul(y, x []Lanes, act Activation, scratch []float32) {
	tiles, levels := len(y)/p.rows, elementsOf[byte](scratch)
	require(len(y) == tiles*p.rows && len(x) == tiles*p.cols, "a product's batches do not fit its matrix")
	clamp, applied := act.Clamp()
	for t := 0; t < tiles; t += p.pitch / Width {
		together, shape := min(p.pitch/Width, tiles-t), sideBySide(Width)
		for i := range together {
			p.quantizer.quantize(levels[i*Width:], Floats(Tile(x, p.cols, t+i)), Width, p.pitch, Width)
		}
		if together > 1 {
			shape = stripShape{half: Width, yHalf: p.rows * Width}
		}
		own := y[t*p.rows:][:together*p.rows]
		if p.strips.set(Floats(own), nil, levels, shape, clamp); applied != act {
			act.Apply(own)
		}
	}
}

// An integerConv rounds a whole image, and convolves its levels.
type integerConv struct {
	stripConv[byte]
	quantizer *Quantizer
}

// NewIntegerConv is [NewSoloConv] in integers.
func NewIntegerConv(geometry Convolution, n *Integers, bias []float32, clamp Clamp) SoloConv {
	c := &integerConv{quantizer: n.clone()}
	c.Convolution, c.clamp, c.pitch = geometry, clamp, oddPitch(geometry.In.Height*geometry.In.Width, 1)
	c.paddings = lists.Map(lists.Indices(geometry.In.Channels), func(i int) uint32 { return uint32(n.Level(i, 0)) * 0x01010101 })
	bias = n.shifted(bias)
	c.cut(n.m, geometry.isPointwise(), func(p *soloPiece[byte]) stripSetter[byte] {
		return newIntegerStrips(p.rows(p.In.Channels)[0], p.outPitch, n.Weights[p.firstEdge:], n.Steps[p.firstOut:], bias[p.firstOut:])
	})
	return c
}

// levelsSize returns the floats that the levels take, with a cache line before and after them.
func (c *integerConv) levelsSize() int { return (c.In.Channels*c.pitch + 2*lineBytes) / 4 }

// Scratch implements [SoloConv].
func (c *integerConv) Scratch() int { return c.levelsSize() + c.scratch }

// Forward implements [SoloConv].
func (c *integerConv) Forward(y, base, framed, scratch []float32) {
	levels, positions := elementsOf[byte](scratch[:c.levelsSize()]), c.In.Height*c.In.Width
	c.quantizer.quantize(levels[lineBytes:], framed[Margin:], positions, c.pitch, positions)
	c.stripConv.Forward(y, base, levels[lineBytes-Margin:], scratch[c.levelsSize():])
}
