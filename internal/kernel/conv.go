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

// isPointwise reports whether each output looks at one place of the input, which is its own.
func (c Convolution) isPointwise() bool {
	return c.Size == [2]int{1, 1} && c.Stride == [2]int{1, 1} && c.Padding == [4]int{}
}

func (c Convolution) checkFit(m *Matrix) {
	fits := m.rows == c.Out.Channels && m.cols == c.Places() && m.rows%c.Groups == 0
	require(fits, "a matrix does not fit its convolution")
}

// A piece is some neighboring groups of a convolution, as one of its own. A depthwise convolution is taken a piece at
// a time, since the rows of all its channels would not fit the cache.
type piece struct {
	Convolution
	m *Matrix
	// These are the first of its channels and edges in the whole.
	firstIn, firstOut, firstEdge int
}

// pieces cuts a convolution into ones of about so many input channels, or of one group.
func (c Convolution) pieces(m *Matrix, channels int) (pieces []piece) {
	c.checkFit(m)
	inEach, outEach := c.In.Channels/c.Groups, c.Out.Channels/c.Groups
	groups, bounds := blockSize(c.Groups, channels/inEach, leastTerms), []int{0}
	for first := 0; first < c.Groups; first += groups {
		p := piece{Convolution: c, firstIn: first * inEach, firstOut: first * outEach}
		p.Groups, p.firstEdge = min(groups, c.Groups-first), int(m.start[p.firstOut])
		p.In.Channels, p.Out.Channels = p.Groups*inEach, p.Groups*outEach
		pieces, bounds = append(pieces, p), append(bounds, p.firstOut+p.Out.Channels)
	}
	for i, own := range m.Cut(bounds) {
		pieces[i].m = own
	}
	return pieces
}

// edgesOf returns the piece's part of a value for each edge, or nil for nil.
func (p *piece) edgesOf(all []float32) []float32 {
	return span(all, p.firstEdge, p.firstEdge+p.m.Edges())
}

// A frame says how a task lays out the rows of a piece.
//
// It copies the input's rows with their padding, so that the kernels need not mind the edges. With a stride, it
// deals the columns out to phases, so that the taps of neighboring outputs are neighbors too.
type frame struct {
	piece
	in, out       section
	depth, strips int
	phases        []int // the remainders of the taps' columns by the stride
	columns       int   // of a phase
	// The distances in floats between phases, input channels and rows of the copy, and between output channels.
	phasePitch, inPitch, rowPitch, outPitch int
}

func oddLines(floats int) int { return oddPitch(floats, 4) }

func newFrame(whole Convolution, p piece) frame {
	joined := 1
	if whole.isPointwise() {
		joined = rowsToJoin(whole.In)
	}
	f := frame{piece: p, depth: Depth(), phases: p.phases(1)}
	f.in = section{whole.In, p.firstIn, p.In.Channels, joined}
	f.out = section{whole.Out, p.firstOut, p.Out.Channels, joined}
	f.In, f.Out = f.in.image(), f.out.image()
	f.strips = roundUp(f.Out.Width, strip) / strip
	f.columns = f.strips*strip + (p.reach(1)-1)/p.Stride[1]
	f.phasePitch, f.outPitch = f.columns*f.depth, oddLines(f.strips*strip*f.depth)
	f.inPitch = oddLines(len(f.phases) * f.phasePitch)
	f.rowPitch = p.In.Channels * f.inPitch
	return f
}

// rowsToJoin returns the number of a narrow image's rows that fill strips best if they lie side by side.
func rowsToJoin(m Image) (best int) {
	columns := func(rows int) int { return m.Height / rows * roundUp(rows*m.Width, strip) }
	best = 1
	for rows := 2; rows*m.Width <= 2*strip; rows++ {
		if m.Height%rows == 0 && columns(rows) < columns(best) {
			best = rows
		}
	}
	return best
}

// end returns the number of padded rows that the output rows up to y look at.
func (f *frame) end(y int) int { return y*f.Stride[0] + f.reach(0) }

// nextRows returns the rows of x that the output row after y is the first to look at.
func (f *frame) nextRows(x []float32, y int) []float32 {
	n := min(f.Stride[0], f.reach(0))
	return f.in.rows(x, f.end(y+1)-n-f.Padding[0], n)
}

// inputRows returns the band for the padded input.
func (f *frame) inputRows() band {
	return newBand(f.rowPitch, f.reach(0), f.Stride[0], f.end(f.Out.Height-1))
}

func (f *frame) outSize() int { return f.Out.Channels * f.outPitch }

// MaxScratch is the most floats that a convolution's copies of a group may take.
const MaxScratch = 1 << 30

// Scratch returns an upper bound of the floats in those copies, on any path.
func (c Convolution) Scratch() float64 {
	columns := roundUp(c.Out.Width, strip) + (c.reach(1)-1)/c.Stride[1] + 2
	rows := (c.Out.Height-1)*c.Stride[0] + c.reach(0)
	padded := float64(min(c.Size[1], c.Stride[1])) * float64(c.In.Channels) * float64(rows)
	gradients := float64(c.Out.Channels) * float64((c.reach(0)-1)/c.Stride[0]+c.Padding[0]/c.Stride[0]+2)
	return maxDepth * float64(columns) * (padded + gradients)
}

// pad copies a row of x, counted with the padding.
func (f *frame) pad(padded, x []float32, row int) {
	y := row - f.Padding[0]
	if y < 0 || y >= f.In.Height {
		clear(padded)
		return
	}
	for i, phase := range f.phases {
		all := view{padded[i*f.phasePitch:], f.inPitch, f.depth}
		from, to := inside(phase-f.Padding[1], f.Stride[1], f.columns, f.In.Width)
		f.in.eachRun(x, y, from*f.Stride[1]+phase-f.Padding[1], f.Stride[1], to-from, func(own view, at, n int) {
			active.affine.unary(f.In.Channels, n, unchanged, fromColumn(all, from+at), own)
		})
		clearOutside(all, f.In.Channels, from, to, f.columns)
	}
}

// clearOutside sets the columns before and after a range to zero.
func clearOutside(v view, channels, from, to, columns int) {
	active.fill.unary(channels, from, zeros, v, v)
	active.fill.unary(channels, columns-to, zeros, fromColumn(v, to), fromColumn(v, to))
}

// The bytes of the L1 cache that the strips which a block reads may take. A block is larger if its rows would have
// fewer terms than are worth their cost.
const readBytes, leastTerms = 20 << 10, 12

// blockSize returns the channels in each of some even blocks.
func blockSize(channels, fitting int, termsEach float64) int {
	size := max(1, fitting, int(min(leastTerms/termsEach, float64(channels))))
	blocks := (channels + size - 1) / size
	return (channels + blocks - 1) / blocks
}

// eachEdge passes each one's number, its two channels and its tap.
func (p *piece) eachEdge(do func(edge int32, in, out, tap int)) {
	taps, inEach, outEach := p.Size[0]*p.Size[1], p.In.Channels/p.Groups, p.Out.Channels/p.Groups
	for r := range p.m.rows {
		for i, column := range p.m.row(r) {
			do(p.m.start[r]+int32(i), r/outEach*inEach+int(column)/taps, r, int(column)%taps)
		}
	}
}

// terms returns the edges, for channels that lie some pitches apart, taps at some offsets, and blocks of input
// channels.
func (p *piece) terms(offsets []int, inPitch, outPitch, inBlock int) []term {
	require(max(inPitch*p.In.Channels, outPitch*p.Out.Channels) <= MaxScratch, "a convolution is too large")
	terms := make([]term, 0, p.m.Edges())
	p.eachEdge(func(edge int32, in, out, tap int) {
		terms = append(terms, term{in / inBlock, uint32(out * outPitch), uint32(in*inPitch + offsets[tap]), edge})
	})
	return terms
}

// terms returns the edges from the padded input to output channels that lie some pitch apart.
func (f *frame) terms(outPitch int) []term {
	offsets := make([]int, f.Size[0]*f.Size[1])
	for tap := range offsets {
		y, x := tap/f.Size[1]*f.Dilation[0], tap%f.Size[1]*f.Dilation[1]
		phase, _ := slices.BinarySearch(f.phases, x%f.Stride[1])
		offsets[tap] = y*f.rowPitch + phase*f.phasePitch + x/f.Stride[1]*f.depth
	}
	inBytes := 4 * f.depth * f.Size[0] * min(f.Size[1]*strip, len(f.phases)*(f.columns-(f.strips-1)*strip))
	inBlock := blockSize(f.In.Channels, readBytes/inBytes, f.m.density()*float64(len(offsets)))
	return f.piece.terms(offsets, f.inPitch, outPitch, inBlock)
}

// pieceBytes is the size of a row of a piece. It is long enough for the processor to fetch ahead.
const pieceBytes = 16 << 10

// A Conv convolves batches in planes. It owns the copies of the weights that the kernels need.
// The zero value is ready for Load.
type Conv struct {
	Convolution
	m    *Matrix
	path *path
	// It has one of these.
	pieces    []*convPiece
	depthwise *depthwise
}

type convPiece struct {
	frame
	weights []float32
	forward *stripProduct
	// These are made when they are first needed.
	reverse *reverse
	dots    *stripDots
}

func newConv(geometry Convolution, m *Matrix) Conv {
	require(geometry.Scratch() <= MaxScratch, "a convolution is too large")
	c := Conv{Convolution: geometry, m: m, path: active}
	if geometry.isSmallDepthwise() {
		c.depthwise = newDepthwise(geometry, m)
		return c
	}
	for _, p := range geometry.pieces(m, pieceBytes/(4*Depth()*roundUp(geometry.In.Width, strip))) {
		c.pieces = append(c.pieces, &convPiece{frame: newFrame(geometry, p)})
	}
	return c
}

// Load prepares for the given weights, one per edge. They must not change while it is in use.
func (c *Conv) Load(geometry Convolution, m *Matrix, weights []float32) {
	require(len(weights) == m.Edges(), "a matrix needs one weight per edge")
	if c.m != m || c.Convolution != geometry || c.path != active {
		*c = newConv(geometry, m)
	}
	if c.depthwise != nil {
		c.depthwise.load(weights)
	}
	for _, p := range c.pieces {
		if p.forward == nil {
			p.forward = newStripProduct(byRow(p.terms(p.outPitch)))
		}
		p.weights = p.edgesOf(weights)
		p.forward.load(p.weights)
	}
}

// Forward sets a cut of the rows of a group y to the convolution of x, with the shift and the bounds of a channel's
// factors. Those must not scale or center.
func (c *Conv) Forward(y, x []float32, k []Factors, cut parallel.Cut) {
	if c.depthwise != nil {
		c.depthwise.convolve(y, x, k, cut)
	}
	for _, p := range c.pieces {
		p.convolve(y, x, factorsFor(k, p.firstOut, p.firstOut+p.Out.Channels), cut)
	}
}

func (p *convPiece) convolve(y, x []float32, k []Factors, cut parallel.Cut) {
	padded := p.inputRows()
	space := scratch.borrow(padded.size() + p.outSize())
	defer scratch.Put(space)
	padded.data = space.take(padded.size())
	sums := view{space.take(p.outSize()), p.outPitch, p.depth}
	pad := func(dst []float32, row int) { p.pad(dst, x, row) }
	for row, end := cut.Range(p.Out.Height); row < end; row++ {
		sources := padded.from(row*p.Stride[0], pad)
		clear(sums.data)
		p.forward.add(sums.data, sources, p.strips, ahead{p.nextRows(x, row), p.out.rows(y, row, 1)})
		p.out.eachRun(y, row, 0, 1, p.Out.Width, func(own view, at, n int) {
			active.affine.unary(p.Out.Channels, n, k, own, fromColumn(sums, at))
		})
	}
}
