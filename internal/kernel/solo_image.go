package kernel

import (
	"math/bits"
	"slices"
)

// This file has the kernels for one image, stored by channel, then row, then column. Their lanes hold neighboring pixels.

// A reading is a run of a row of an image: the offset of its first value, and a bit for each that lies inside the image.
type reading = [2]int32

// A collector fills runs of each channel with the sum, or the greatest, of as many readings each.
type collector struct {
	targets  []uint32 // the offset of each run, ascending: a run may reach into those after it
	readings []reading
	// stride is the distance between the values of a reading.
	stride             int
	in                 Image
	outPitch, outReach int
}

func newCollector(in, out Image, w Window, outPitch int) *collector {
	c := &collector{in: in, stride: w.Stride[1], outPitch: outPitch}
	if out.Width == 1 {
		c.stride = 1
	}
	return c
}

// add appends the runs of a row of some width. Each of its taps is the row and the column that its first value reads.
func (c *collector) add(target, width int, taps ...[2]int) {
	for first := 0; first < width; first += run {
		c.targets, c.outReach = append(c.targets, uint32(target+first)), target+first+run
		for _, tap := range taps {
			y, x := tap[0], tap[1]+first*c.stride
			from, to := inside(x, c.stride, min(run, width-first), c.in.Width)
			var r reading
			if 0 <= y && y < c.in.Height && from < to {
				r = reading{int32(y*c.in.Width + x), 1<<to - 1<<from}
			}
			c.readings = append(c.readings, r)
		}
	}
}

// collect takes an image between its margins. Padding counts as zero in a sum, and not at all for the greatest.
func (c *collector) collect(dst, framed []float32, greatest bool) {
	require(len(framed) >= c.in.Size()+2*Margin && (c.in.Channels-1)*c.outPitch+c.outReach <= len(dst), "an image lacks its margins")
	do := active.collect
	if c.stride > 2 {
		do = collectPlain
	}
	taps, inPitch := len(c.readings)/len(c.targets), c.in.Height*c.in.Width
	do(dst, framed[Margin:], c.targets, c.readings, taps, c.in.Channels, c.outPitch, inPitch, c.stride, greatest)
}

// collectPlain is the primitive of a collector. The assembly takes strides of 1 and 2.
func collectPlain(dst, src []float32, targets []uint32, readings []reading, taps, channels, dstPitch, srcPitch, stride int, greatest bool) {
	var start [run]float32
	for lane := 0; greatest && lane < run; lane++ {
		start[lane] = NoFloor
	}
	for c := range channels {
		for i, target := range targets {
			result := (*[run]float32)(dst[c*dstPitch+int(target):])
			if r := readings[i*taps]; taps == 1 && stride == 1 && r[1] == 1<<run-1 {
				*result = [run]float32(src[c*srcPitch+int(r[0]):])
				continue
			}
			*result = start
			for _, r := range readings[i*taps:][:taps] {
				for mask := uint8(r[1]); mask != 0; mask &= mask - 1 {
					lane := bits.TrailingZeros8(mask)
					if v := src[c*srcPitch+int(r[0])+lane*stride]; greatest {
						result[lane] = max(result[lane], v)
					} else {
						result[lane] += v
					}
				}
			}
		}
	}
}

// A SoloPool is a [Pool] for one image.
type SoloPool struct {
	*collector
	shares []float32 // of a mean, for each position
}

// Solo returns the pool for one image.
func (p *Pool) Solo() *SoloPool {
	s := &SoloPool{collector: newCollector(p.In, p.Out, p.Window, p.Out.Height*p.Out.Width)}
	taps := make([][2]int, p.Size[0]*p.Size[1])
	for y := range p.Out.Height {
		for i := range taps {
			taps[i] = [2]int{p.Place(0, y, i/p.Size[1]), p.Place(1, 0, i%p.Size[1])}
		}
		s.add(y*p.Out.Width, p.Out.Width, taps...)
		for x := 0; p.average && x < p.Out.Width; x++ {
			s.shares = append(s.shares, p.shares[p.counted(0, y)][x].Scale)
		}
	}
	return s
}

// Forward sets y, which needs the capacity for a [Margin] after it, to the pool of an image between its margins.
func (p *SoloPool) Forward(y, framed []float32) {
	p.collect(y[:len(y)+Margin], framed, p.shares == nil)
	for at := 0; p.shares != nil && at < len(y); at += len(p.shares) {
		for i, share := range p.shares {
			y[at+i] *= share
		}
	}
}

// bandBytes is the part of the L2 cache that the copies for a band may take.
const bandBytes = 192 << 10

// A SoloConv convolves one image with fixed weights, a band of rows at a time.
//
// It copies the band once for each column of the window, shifted and cut to the output's width. What a tap sees
// at all positions of the band is then one stretch of a copy, so the strips of [Conv] serve here too.
type SoloConv struct {
	Convolution
	rows              int          // in a band
	bands             []*collector // that make the copies
	inPitch, outPitch int
	product           *stripProduct
	factors           []Factors
}

// NewSoloConv returns the convolution with a copy of the weights, and of a bias for each filter. Its results are at least floor.
func NewSoloConv(geometry Convolution, m *Matrix, weights, bias []float32, floor float32) *SoloConv {
	require(len(weights) == m.Edges() && len(bias) == m.rows, "a matrix needs one weight per edge, and one bias per row")
	c := &SoloConv{Convolution: geometry}
	width, stripSize, phases := c.Out.Width, strip*Depth(), c.phases(0)
	halo, copies := (c.reach(0)-1)/c.Stride[0], len(phases)*c.Size[1]
	c.rows = bandRows(c.Out, bandBytes/(4*c.In.Channels*copies*width)-halo)
	copyPitch := roundUp((c.rows+halo-1)*width+roundUp(width, run), Depth())
	c.inPitch, c.outPitch = oddLines(copies*copyPitch), oddLines(roundUp(c.rows*width, stripSize))
	for first := 0; first < c.Out.Height; first += c.rows {
		band := newCollector(c.In, c.Out, c.Window, c.inPitch)
		for i := range copies {
			for y := range min(c.rows, c.Out.Height-first) + halo {
				band.add(i*copyPitch+y*width, width, [2]int{c.Place(0, first+y, 0) + phases[i/c.Size[1]], c.Place(1, 0, i%c.Size[1])})
			}
		}
		c.bands = append(c.bands, band)
	}
	offsets := make([]int, c.Size[0]*c.Size[1])
	for tap := range offsets {
		y := tap / c.Size[1] * c.Dilation[0]
		phase, _ := slices.BinarySearch(phases, y%c.Stride[0])
		offsets[tap] = (phase*c.Size[1]+tap%c.Size[1])*copyPitch + y/c.Stride[0]*width
	}
	channelBytes := 4 * min(copies*(stripSize+halo*width), len(offsets)*stripSize)
	inBlock := blockSize(c.In.Channels, readBytes/channelBytes, m.density()*float64(len(offsets)))
	c.product = newStripProduct(c.terms(m, offsets, c.inPitch, c.outPitch, inBlock))
	c.product.load(weights)
	for _, b := range bias {
		c.factors = append(c.factors, Factors{Scale: 1, Shift: b, Floor: floor})
	}
	return c
}

// bandRows returns the most rows that take the fewest strips in all, up to a limit or what fills one strip.
func bandRows(out Image, limit int) (best int) {
	stripSize := strip * Depth()
	strips := func(rows int) int {
		return out.Height/rows*roundUp(rows*out.Width, stripSize) + roundUp(out.Height%rows*out.Width, stripSize)
	}
	for rows := 1; rows <= min(out.Height, max(limit, stripSize/out.Width, 1)); rows++ {
		if best == 0 || strips(rows) <= strips(best) {
			best = rows
		}
	}
	return best
}

// Scratch returns the number of floats that Forward works in.
func (c *SoloConv) Scratch() int {
	return c.Out.Channels*c.outPitch + c.In.Channels*c.inPitch + strip*Depth()
}

// Forward sets y to the convolution of an image between its margins.
func (c *SoloConv) Forward(y, framed, scratch []float32) {
	require(len(y) == c.Out.Size() && len(scratch) >= c.Scratch(), "an image does not fit its convolution")
	sums, copies := scratch[:c.Out.Channels*c.outPitch], scratch[c.Out.Channels*c.outPitch:]
	positions, depth := c.Out.Height*c.Out.Width, Depth()
	for i, band := range c.bands {
		first := i * c.rows * c.Out.Width
		n := min(c.rows*c.Out.Width, positions-first)
		band.collect(copies, framed, false)
		clear(sums)
		c.product.add(sums, copies, roundUp(n, strip*depth)/(strip*depth))
		active.affine.unary(c.Out.Channels, n/depth, c.factors, view{y[first:], positions, depth}, view{sums, c.outPitch, depth})
		for at := n - n%depth; at < n; at++ {
			for channel, k := range c.factors {
				y[channel*positions+first+at] = max(k.Floor, sums[channel*c.outPitch+at]+k.Shift)
			}
		}
	}
}
