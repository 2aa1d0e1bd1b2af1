package kernel

import "slices"

// A reverse takes the gradient of a convolution's sums back to its input. That is a convolution too, with the
// transposed weights.
//
// Along an axis, place i × stride + phase of the input is seen by some of the taps, each from place i + shift of the
// output. So each phase of the rows has a product of its own, which gives the phases of the columns side by side.
//
// If the output is much smaller than the input, as without padding, most of that would multiply zeros. The taps are
// then taken apart: each row of them has a product, which covers the output's columns and shifts its results.
type reverse struct {
	rows, columns axisTaps
	isApart       bool
	// givesDX is false if the copy serves only the gradients of the weights and the bias.
	givesDX bool
	// These are of the copy of the gradient, which has zeros around it: its columns, those of them that are on its
	// left, and the distances in floats between its channels and between its rows.
	width, left, pitch, rowPitch int
	// The products cover so many strips. The sums have sumPitch floats for each phase and channel, with the input's
	// first column at sumColumn.
	strips, sumPitch, sumColumn int
	// products is nil until the input's gradient is wanted.
	products []rowProduct
}

// A rowProduct has some taps that see one phase of the input's rows. If the taps are apart, they have one shift.
type rowProduct struct {
	*stripProduct
	phase, shift int
}

// axisTaps say what the taps see along one axis.
type axisTaps struct {
	// phases are those that some tap sees. Each tap has the place of its phase among them, or -1, and a shift.
	phases, phaseOf, shifts []int
	// The least and the greatest shift, with 0 among them.
	least, most int
}

func (w Window) tapsAlong(axis, length int) (t axisTaps) {
	stride := w.Stride[axis]
	for tap := range w.Size[axis] {
		place := w.Place(axis, 0, tap)
		phase := (place%stride + stride) % stride
		t.phaseOf, t.shifts = append(t.phaseOf, phase), append(t.shifts, (phase-place)/stride)
		if phase < length {
			t.phases = append(t.phases, phase)
		}
	}
	slices.Sort(t.phases)
	t.phases = slices.Compact(t.phases)
	for tap, phase := range t.phaseOf {
		t.phaseOf[tap] = slices.Index(t.phases, phase)
	}
	t.least, t.most = min(0, slices.Min(t.shifts)), max(0, slices.Max(t.shifts))
	return t
}

// apartFrom is the ratio of the input's strips to the output's from which the taps are taken apart.
const apartFrom = 1.3

func newReverse(f *frame, givesDX bool) *reverse {
	r := &reverse{givesDX: givesDX, rows: f.tapsAlong(0, f.In.Height), columns: f.tapsAlong(1, f.In.Width)}
	r.strips = roundUp((f.In.Width+f.Stride[1]-1)/f.Stride[1], strip) / strip
	r.left = -r.columns.least
	r.width = r.left + max(f.strips*strip, r.strips*strip+r.columns.most)
	sumWidth := r.strips * strip
	r.isApart = float64(r.rounds(f)*r.strips) > apartFrom*float64(f.Out.Height*f.strips)
	if r.isApart {
		r.strips, r.sumColumn = f.strips, r.columns.most
		sumWidth = r.sumColumn + max(sumWidth, f.strips*strip-r.columns.least)
	}
	if r.isApart || !givesDX { // so nothing reads beside the output's columns
		r.left, r.width = 0, f.strips*strip
	}
	if !givesDX {
		r.rows.least, r.rows.most = 0, 0
	}
	r.pitch, r.sumPitch = oddLines(r.width*f.depth), oddLines(sumWidth*f.depth)
	r.rowPitch = f.Out.Channels * r.pitch
	return r
}

// gradientRows returns the band for the copy. The window for row i of the output starts at i plus the least shift.
func (r *reverse) gradientRows(f *frame) band {
	reach := r.rows.most - r.rows.least + 1
	return newBand(r.rowPitch, reach, 1, max(f.Out.Height, r.rounds(f))+reach-1)
}

// rounds returns the number of times that the phases of the input's rows come round.
func (r *reverse) rounds(f *frame) int { return (f.In.Height + f.Stride[0] - 1) / f.Stride[0] }

// center returns the output's own row and columns in a window of the copy.
func (r *reverse) center(f *frame, window []float32) view {
	return view{window[-r.rows.least*r.rowPitch+r.left*f.depth:], r.pitch, f.depth}
}

func (r *reverse) sumsSize(f *frame) int { return len(r.columns.phases) * f.In.Channels * r.sumPitch }

func (r *reverse) load(f *frame, weights []float32) {
	if r.products == nil {
		r.arrange(f)
	}
	for _, p := range r.products {
		p.load(weights)
	}
}

func (r *reverse) arrange(f *frame) {
	const most = 1 << 32
	require(max(r.sumsSize(f), (r.rows.most-r.rows.least+1)*r.rowPitch) < most, "a convolution is too large")
	rowTaps, columnTaps := (f.Size[0]+f.Stride[0]-1)/f.Stride[0], (f.Size[1]+f.Stride[1]-1)/f.Stride[1]
	if r.isApart {
		rowTaps, columnTaps = 1, 1
	}
	outBytes := 4 * f.depth * rowTaps * min(columnTaps*strip, strip+r.columns.most-r.columns.least)
	outBlock := blockSize(f.Out.Channels, readBytes/outBytes, f.m.density()*float64(rowTaps*columnTaps))
	terms := make([][]term, f.Size[0]) // by the first row of taps in their product
	f.eachEdge(func(edge int32, in, out, tap int) {
		y, x := tap/f.Size[1], tap%f.Size[1]
		rowPhase, columnPhase := r.rows.phaseOf[y], r.columns.phaseOf[x]
		if rowPhase < 0 || columnPhase < 0 { // which sees only padding
			return
		}
		product, from, to := slices.Index(r.rows.phaseOf, rowPhase), r.columns.shifts[x], 0
		if r.isApart {
			product, from, to = y, 0, r.sumColumn-r.columns.shifts[x]
		}
		dst := (columnPhase*f.In.Channels+in)*r.sumPitch + to*f.depth
		src := (r.rows.shifts[y]-r.rows.least)*r.rowPitch + out*r.pitch + (r.left+from)*f.depth
		terms[product] = append(terms[product], term{out / outBlock, uint32(dst), uint32(src), edge})
	})
	for y, own := range terms {
		r.products = append(r.products, rowProduct{newStripProduct(byRow(own)), r.rows.phaseOf[y], r.rows.shifts[y]})
	}
}

// setRound sets one round of the rows of dx from a window of the copy. What no tap sees becomes zero. Meanwhile it
// fetches some memory that is needed next.
func (r *reverse) setRound(f *frame, dx, window, sums []float32, round int, next []float32) {
	channels, stride := f.In.Channels, f.Stride[1]
	for y := round * f.Stride[0]; y < min((round+1)*f.Stride[0], f.In.Height); y++ {
		rowPhase, isSeen := slices.BinarySearch(r.rows.phases, y%f.Stride[0])
		if !isSeen || len(r.columns.phases) < min(stride, f.In.Width) {
			f.in.eachRun(dx, y, 0, 1, f.In.Width, func(own view, _, n int) {
				active.fill.unary(channels, n, zeros, own, own)
			})
		}
		if !isSeen {
			continue
		}
		clear(sums)
		for _, p := range r.products {
			isOutside := r.isApart && (round+p.shift < 0 || round+p.shift >= f.Out.Height)
			if p.phase == rowPhase && !isOutside {
				p.add(sums, window, r.strips, ahead{f.in.rows(dx, y, 1), next})
			}
		}
		for i, phase := range r.columns.phases {
			all := view{sums[i*channels*r.sumPitch:], r.sumPitch, f.depth}
			f.in.eachRun(dx, y, phase, stride, (f.In.Width-phase+stride-1)/stride, func(own view, at, n int) {
				active.affine.unary(channels, n, unchanged, own, fromColumn(all, r.sumColumn+at))
			})
		}
	}
}
