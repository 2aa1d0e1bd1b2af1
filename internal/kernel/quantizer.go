package kernel

import (
	"math"
	"slices"

	"github.com/coppice-ml/coppice/internal/lists"
)

const (
	// TopLevel is the greatest of a quantizer's.
	TopLevel = 255
	// TopWeight is the greatest magnitude of a rounded weight.
	TopWeight = 127
	// MaxIntegerEdges is the most that a row may have for its sum to fit 32 bits.
	MaxIntegerEdges = math.MaxInt32 / (TopLevel * TopWeight)
)

// A Quantizer rounds the values of some channels to levels of 8 bits: value × factor + shift, from 0 to [TopLevel].
type Quantizer struct {
	Factors, Shifts []float32
	Channels
}

// Level returns that of a value of a channel.
func (q *Quantizer) Level(channel int, x float32) byte {
	return level(x, q.Factors[channel], q.Shifts[channel])
}

// Round returns the value that such a level stands for.
func (q *Quantizer) Round(channel int, x float32) float32 {
	return (float32(q.Level(channel, x)) - q.Shifts[channel]) / q.Factors[channel]
}

// level rounds the product before it adds, so all paths give the same integers. NaN gives the top.
func level(x, factor, shift float32) byte {
	const unit = 1 << 23 // beside which a float32 has no fraction
	v := float32(x*factor) + shift
	switch {
	case v < 0:
		return 0
	case v < TopLevel:
		return byte(float32(v+unit) - unit)
	}
	return TopLevel
}

// quantizePlain rounds some runs of [Width] values in each channel, which has a factor and a shift of its own.
func quantizePlain(dst []byte, src, factors, shifts []float32, runs, dstPitch, srcPitch int) {
	for c, factor := range factors {
		y := dst[c*dstPitch:][:runs*Width]
		for i, x := range src[c*srcPitch:][:len(y)] {
			y[i] = level(x, factor, shifts[c])
		}
	}
}

// quantize rounds so many values of each channel, and those up to the next multiple of [Width].
func (q *Quantizer) quantize(dst []byte, src []float32, values, dstPitch, srcPitch int) {
	last, runs := len(q.Factors)-1, Tiles(values)
	require(
		len(q.Shifts) == last+1 && last*dstPitch+runs*Width <= len(dst) && last*srcPitch+runs*Width <= len(src),
		"a quantizer does not fit its values",
	)
	active.quantize(dst, src, q.Factors, q.Shifts, runs, dstPitch, srcPitch)
}

// Channels says which channel of a quantizer each column of a matrix reads. The zero value is for a channel in each column.
type Channels struct {
	// Taps is the number of columns for each channel, and Groups that of the parts of a convolution.
	Taps, Groups int
}

// Channels returns those of the convolution's matrix.
func (c Convolution) Channels() Channels { return Channels{c.Size[0] * c.Size[1], c.Groups} }

// each passes the row and the channel of each of a matrix's edges.
func (c Channels) each(m *Matrix, do func(edge, row, channel int)) {
	taps, rowsEach := max(c.Taps, 1), m.rows/max(c.Groups, 1)
	for r := range m.rows {
		for i, column := range m.row(r) {
			do(int(m.start[r])+i, r, (r/rowsEach*m.cols+int(column))/taps)
		}
	}
}

// Integers are the weights of a matrix behind a quantizer. Each is what one level of its channel adds to its row, in steps of that row.
type Integers struct {
	*Quantizer
	Weights []int8
	Steps   []float32

	m *Matrix
}

// Fits reports whether a quantizer has a channel for each that a matrix of some size reads.
func (q *Quantizer) Fits(rows, cols int) bool {
	taps, groups := max(q.Taps, 1), max(q.Groups, 1)
	return len(q.Shifts) == len(q.Factors) && cols%taps == 0 && rows%groups == 0 && len(q.Factors) == cols/taps*groups
}

// Restored returns the weights that some stored integers and steps stand for.
func (q *Quantizer) Restored(m *Matrix, weights []int8, steps []float32) []float32 {
	require(len(weights) == m.Edges() && len(steps) == m.rows && q.Fits(m.rows, m.cols), "integers do not fit their matrix")
	return (&Integers{q, weights, steps, m}).Floats()
}

// NewIntegers returns the nearest to some weights, with the greatest of each row at [TopWeight].
func NewIntegers(m *Matrix, weights []float32, q *Quantizer) *Integers {
	require(len(weights) == m.Edges() && q.Fits(m.rows, m.cols), "a quantizer does not fit its matrix")
	n := &Integers{Quantizer: q, Weights: make([]int8, len(weights)), Steps: make([]float32, m.rows), m: m}
	perLevel := func(edge, channel int) float64 { return float64(weights[edge]) / float64(q.Factors[channel]) }
	q.each(m, func(edge, row, channel int) {
		n.Steps[row] = max(n.Steps[row], float32(math.Abs(perLevel(edge, channel))/TopWeight))
	})
	q.each(m, func(edge, row, channel int) {
		if step := n.Steps[row]; step > 0 {
			n.Weights[edge] = int8(max(-TopWeight, min(math.Round(perLevel(edge, channel)/float64(step)), TopWeight)))
		}
	})
	return n
}

// Floats returns the weights that the integers stand for.
func (n *Integers) Floats() []float32 {
	weights := make([]float32, len(n.Weights))
	n.each(n.m, func(edge, row, channel int) {
		weights[edge] = float32(float64(n.Weights[edge]) * float64(n.Steps[row]) * float64(n.Factors[channel]))
	})
	return weights
}

// shifted returns a bias that also takes the quantizer's shifts out of each row's sum.
func (n *Integers) shifted(bias []float32) []float32 {
	require(len(bias) == n.m.rows, "a matrix needs one bias per row")
	sums := make([]float64, len(bias))
	n.each(n.m, func(edge, row, channel int) { sums[row] += float64(n.Weights[edge]) * float64(n.Shifts[channel]) })
	return lists.Map(lists.Indices(len(bias)), func(r int) float32 {
		return float32(float64(bias[r]) - float64(sums[r]*float64(n.Steps[r])))
	})
}

func (q *Quantizer) clone() *Quantizer {
	return &Quantizer{slices.Clone(q.Factors), slices.Clone(q.Shifts), q.Channels}
}

// fitsPair reports whether two weights times any levels add up within 16 bits, as AVX2 needs of neighbors.
func fitsPair(a, b int8) bool { return max(int(a)+int(b), -int(a)-int(b))*TopLevel <= math.MaxInt16 }

// finishSum returns what a row's integer sum stands for. As in level, nothing is fused.
func finishSum(sum int32, step, bias float32) float32 { return float32(float32(sum)*step) + bias }
