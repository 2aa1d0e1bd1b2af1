package kernel

import (
	"slices"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// A Convolution is the geometry of a layer. Its matrix has a row for each output channel, and a
// column for each tap of the window in each input channel of that row's group.
type Convolution struct {
	In, Out Image
	Window
	Groups int
}

// A frame says how a task lays out its rows.
//
// It copies the input's rows with their padding, so that the kernels need not mind the edges. With a stride, it
// deals the columns out to phases, so that the taps of neighboring outputs are neighbors too.
type frame struct {
	Convolution
	depth, strips int
	phases        []int // the remainders of the taps' columns by the stride
	columns       int   // of a phase
	// The distances in floats between phases, input channels and rows of the copy, and between output channels.
	phasePitch, inPitch, rowPitch, outPitch int
}

// oddLines rounds up to an odd number of cache lines, so that the same column of many channels spreads over the cache.
func oddLines(floats int) int {
	const line = 16
	return (roundUp(floats, line)/line | 1) * line
}

func newFrame(c Convolution) frame {
	f := frame{Convolution: c, depth: Depth(), strips: roundUp(c.Out.Width, strip) / strip, phases: c.phases(1)}
	f.columns = f.strips*strip + (c.reach(1)-1)/c.Stride[1]
	f.phasePitch, f.outPitch = f.columns*f.depth, oddLines(f.strips*strip*f.depth)
	f.inPitch = oddLines(len(f.phases) * f.phasePitch)
	f.rowPitch = c.In.Channels * f.inPitch
	return f
}

// end returns the number of padded rows that the output rows up to y look at.
func (f *frame) end(y int) int { return y*f.Stride[0] + f.reach(0) }

func (f *frame) inSize() int  { return f.end(f.Out.Height-1) * f.rowPitch }
func (f *frame) outSize() int { return f.Out.Channels * f.outPitch }

// MaxScratch is the most floats that a convolution's copy of a group may take.
const MaxScratch = 1 << 30

// Scratch returns an upper bound of the floats in that copy, on any path.
func (c Convolution) Scratch() float64 {
	columns := roundUp(c.Out.Width, strip) + (c.reach(1)-1)/c.Stride[1] + 2
	rows := (c.Out.Height-1)*c.Stride[0] + c.reach(0)
	return maxDepth * float64(columns) * (float64(min(c.Size[1], c.Stride[1]))*float64(c.In.Channels)*float64(rows) + float64(c.Out.Channels))
}

// phase returns the view of a phase of a padded row from a column on.
func (f *frame) phase(padded []float32, row, phase, column int) view {
	return view{padded[min(len(padded), row*f.rowPitch+phase*f.phasePitch+column*f.depth):], f.inPitch, f.depth}
}

// pad copies a row of x.
func (f *frame) pad(padded, x []float32, row int) {
	y, channels := row-f.Padding[0], f.In.Channels
	if y < 0 || y >= f.In.Height {
		clear(padded[row*f.rowPitch:][:f.rowPitch])
		return
	}
	for i, phase := range f.phases {
		from, to := inside(phase-f.Padding[1], f.Stride[1], f.columns, f.In.Width)
		left, right := f.phase(padded, row, i, 0), f.phase(padded, row, i, to)
		if from < to {
			first := from*f.Stride[1] + phase - f.Padding[1]
			active.affine.unary(channels, to-from, unchanged, f.phase(padded, row, i, from), f.In.at(x, y, first, f.Stride[1]))
		}
		active.fill.unary(channels, from, zeros, left, left)
		active.fill.unary(channels, f.columns-to, zeros, right, right)
	}
}

// unpad is the reverse of pad, for a row y of the input. What no tap reads becomes zero.
func (f *frame) unpad(dx, padded []float32, y int) {
	row := y + f.Padding[0]
	unread := row >= f.end(f.Out.Height-1)
	if unread || len(f.phases) < f.Stride[1] || f.columns*f.Stride[1] < f.Padding[1]+f.In.Width {
		f.In.clearRow(dx, y)
	}
	for i, phase := range f.phases {
		if from, to := inside(phase-f.Padding[1], f.Stride[1], f.columns, f.In.Width); from < to && !unread {
			first := from*f.Stride[1] + phase - f.Padding[1]
			active.affine.unary(f.In.Channels, to-from, unchanged, f.In.at(dx, y, first, f.Stride[1]), f.phase(padded, row, i, from))
		}
	}
}

// The bytes of the L1 cache that a block's strips may take: those that it reads and, going
// back, those that it writes. A block is larger if its rows would have fewer terms than are worth their cost.
const (
	readBytes, writtenBytes = 20 << 10, 12 << 10
	leastTerms              = 12
)

// blockSize returns the channels in each of some even blocks.
func blockSize(channels, fitting int, termsEach float64) int {
	size := max(1, fitting, int(min(leastTerms/termsEach, float64(channels))))
	blocks := (channels + size - 1) / size
	return (channels + blocks - 1) / blocks
}

// terms returns a matrix's edges, for channels that lie some pitches apart, taps at some offsets, and blocks of input channels.
func (c Convolution) terms(m *Matrix, offsets []int, inPitch, outPitch, inBlock int) []term {
	taps, perGroup := len(offsets), c.In.Channels/c.Groups
	require(m.rows == c.Out.Channels && m.cols == perGroup*taps && m.rows%c.Groups == 0, "a matrix does not fit its convolution")
	require(max(inPitch*c.In.Channels, outPitch*m.rows) <= MaxScratch, "a convolution is too large")
	terms := make([]term, 0, m.Edges())
	for r := range m.rows {
		for _, column := range m.row(r) {
			channel := r/(m.rows/c.Groups)*perGroup + int(column)/taps
			src := channel*inPitch + offsets[int(column)%taps]
			terms = append(terms, term{channel / inBlock, uint32(r * outPitch), uint32(src), int32(len(terms))})
		}
	}
	return terms
}

// terms returns a matrix's edges, from the padded input to the output or, if transposed, back.
func (f *frame) terms(m *Matrix, transposed bool) []term {
	require(f.Scratch() <= MaxScratch, "a convolution is too large")
	offsets := make([]int, f.Size[0]*f.Size[1])
	for tap := range offsets {
		y, x := tap/f.Size[1]*f.Dilation[0], tap%f.Size[1]*f.Dilation[1]
		phase, _ := slices.BinarySearch(f.phases, x%f.Stride[1])
		offsets[tap] = y*f.rowPitch + phase*f.phasePitch + x/f.Stride[1]*f.depth
	}
	inBytes := 4 * f.depth * f.Size[0] * min(f.Size[1]*strip, len(f.phases)*(f.columns-(f.strips-1)*strip))
	if !transposed {
		return f.Convolution.terms(m, offsets, f.inPitch, f.outPitch, blockSize(f.In.Channels, readBytes/inBytes, m.density()*float64(len(offsets))))
	}
	terms := f.Convolution.terms(m, offsets, f.inPitch, f.outPitch, blockSize(f.In.Channels, writtenBytes/inBytes, leastTerms))
	outBlock := blockSize(m.rows, readBytes/(4*f.depth*strip), m.density())
	for i, t := range terms {
		terms[i] = term{int(t.dst)/f.outPitch/outBlock*f.In.Channels + t.block, t.src, t.dst, t.edge}
	}
	return terms
}

// A Conv convolves batches in planes. It owns the copies of the weights that the kernels need.
// The zero value is ready for Load.
type Conv struct {
	frame
	m       *Matrix
	weights []float32

	forward, backward *stripProduct
	dots              *stripDots
}

// Load prepares for the given weights, one per edge. They must not change while it is in use.
func (c *Conv) Load(geometry Convolution, m *Matrix, weights []float32) {
	require(len(weights) == m.Edges(), "a matrix needs one weight per edge")
	if c.m != m || c.Convolution != geometry || c.depth != Depth() {
		*c = Conv{frame: newFrame(geometry), m: m}
		c.forward = newStripProduct(c.terms(m, false))
	}
	c.weights = weights
	c.forward.load(weights)
}

// Forward sets a cut of the rows of a group y to the convolution of x, after [Image.Affine] with a channel's factors.
func (c *Conv) Forward(y, x []float32, k []Factors, cut parallel.Cut) {
	space := scratch.borrow(c.inSize() + c.outSize())
	defer scratch.Put(space)
	padded, sums := space.take(c.inSize()), space.take(c.outSize())
	ready := 0
	for row, end := cut.Range(c.Out.Height); row < end; row++ {
		for ready = max(ready, row*c.Stride[0]); ready < c.end(row); ready++ {
			c.pad(padded, x, ready)
		}
		clear(sums)
		c.forward.add(sums, padded[row*c.Stride[0]*c.rowPitch:], c.strips)
		active.affine.unary(c.Out.Channels, c.Out.Width, k, c.Out.row(y, row), view{sums, c.outPitch, c.depth})
	}
}
