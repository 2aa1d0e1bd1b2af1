package kernel

import (
	"math"
	"slices"
)

// integerWindow is the number of neighboring levels that a step of an [IntegerSoloProduct] picks from.
const integerWindow = 32

// An integerStep gives each of a [run] of rows four edges from one window. Places in the window's upper half have the
// top bit set in place of the fifth, since that makes a shuffle of the lower half pass them by.
type integerStep = struct {
	places  [run * quad]byte
	weights [run * quad]int8
}

// An IntegerSoloProduct is an [IntegerProduct] for one sample, and gives the same result. As in a [SoloProduct], lanes
// hold rows, and a row whose next edge lies beyond a step's window waits.
type IntegerSoloProduct struct {
	rows, cols int
	quantizer  *Quantizer
	steps      []integerStep
	windows    []uint32 // the first column of each step
	counts     []uint32 // the steps of each run of rows
	// numbers has the steps of each run's weights, and then its biases.
	numbers [][2][run]float32
}

// NewIntegerSoloProduct returns the product with a copy of a bias for each row.
func NewIntegerSoloProduct(n *Integers, bias []float32) *IntegerSoloProduct {
	p := &IntegerSoloProduct{rows: n.m.rows, cols: n.m.cols, quantizer: n.clone()}
	bias = n.shifted(bias)
	next := slices.Clone(n.m.start) // each row's first edge that has no step yet
	for first := 0; first < p.rows; first += run {
		before := len(p.steps)
		for p.addStep(n, next, first, min(first+run, p.rows)) {
		}
		var numbers [2][run]float32
		copy(numbers[0][:], n.Steps[first:])
		copy(numbers[1][:], bias[first:])
		p.counts, p.numbers = append(p.counts, uint32(len(p.steps)-before)), append(p.numbers, numbers)
	}
	return p
}

// addStep takes the next edges of some rows, and reports whether they had any.
func (p *IntegerSoloProduct) addStep(n *Integers, next []int32, first, end int) bool {
	m, window := n.m, int32(math.MaxInt32)
	for r := first; r < end; r++ {
		if next[r] < m.start[r+1] {
			window = min(window, m.index[next[r]])
		}
	}
	if window == math.MaxInt32 {
		return false
	}
	var step integerStep
	for r := first; r < end; r++ {
		near, _ := slices.BinarySearch(m.index[next[r]:min(next[r]+quad, m.start[r+1])], window+integerWindow)
		slots, taken := slotsFor(n.Weights[next[r]:][:near])
		for _, slot := range slots[:taken] {
			place, at := byte(m.index[next[r]]-window), (r-first)*quad+slot
			step.places[at], step.weights[at] = place&15|place>>4<<7, n.Weights[next[r]]
			next[r]++
		}
	}
	p.steps, p.windows = append(p.steps, step), append(p.windows, uint32(window))
	return true
}

// slotsFor deals as many of up to four weights as it can to two pairs that fit.
func slotsFor(weights []int8) (slots [quad]int, taken int) {
	for taken = len(weights); taken > 2; taken-- {
		for _, slots := range [][quad]int{{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 2, 3, 1}} {
			var dealt [quad]int8
			for i, weight := range weights[:taken] {
				dealt[slots[i]] = weight
			}
			if fitsPair(dealt[0], dealt[1]) && fitsPair(dealt[2], dealt[3]) {
				return slots, taken
			}
		}
	}
	return [quad]int{0, 2}, taken
}

// Scratch returns the number of floats that Mul works in.
func (p *IntegerSoloProduct) Scratch() int {
	return roundUp(p.cols, Width) + (roundUp(p.cols, Width)+integerWindow)/4
}

var asItIs = Quantizer{Factors: []float32{1}, Shifts: []float32{0}}

// Mul sets y to W x + bias. It needs the capacity for a [Margin] after it.
func (p *IntegerSoloProduct) Mul(y, x, scratch []float32) {
	require(len(y) == p.rows && len(x) == p.cols && len(scratch) >= p.Scratch(), "a sample does not fit its matrix")
	whole := roundUp(p.cols, Width)
	scaled, levels := scratch[:p.cols], elementsOf[byte](scratch[whole:])
	Times(scaled, x, p.quantizer.Factors)
	Add(scaled, scaled, p.quantizer.Shifts)
	asItIs.quantize(levels, scratch, p.cols, 0, 0)
	active.integerRows(y[:len(p.counts)*run], levels, p.steps, p.windows, p.counts, p.numbers)
}

// integerRowsPlain sets each run of y to what the sums of its steps stand for.
func integerRowsPlain(y []float32, x []byte, steps []integerStep, windows, counts []uint32, numbers [][2][run]float32) {
	for i, count := range counts {
		var sums [run]int32
		for s, first := range windows[:count] {
			window := (*[integerWindow]byte)(x[first:])
			for slot, place := range &steps[s].places {
				sums[slot/quad] += int32(steps[s].weights[slot]) * int32(window[place&15|place>>7<<4])
			}
		}
		for r, sum := range sums {
			y[i*run+r] = finishSum(sum, numbers[i][0][r], numbers[i][1][r])
		}
		steps, windows = steps[count:], windows[count:]
	}
}
