package kernel

// runMasks say which values of a run count: in what each column of taps reads, and last in the result.
type runMasks = [side + 1][run]uint32

// leastRuns is the number in a channel that are worth a call of their own.
const leastRuns = 64

// A soloDepthwise is a [depthwise] for one image, whose lanes hold a run of a row.
type soloDepthwise struct {
	Convolution
	filters []filter
	factors []Factors
	masks   []runMasks
	zeros   []float32 // a row between margins
}

// hasSoloDepthwise reports whether the runs of a convolution can be read within the margins.
func (c Convolution) hasSoloDepthwise() bool {
	return c.isSmallDepthwise() && c.Stride[1] <= 2 && c.Dilation[1] == 1 && max(c.Padding[1], c.Padding[3]) < side
}

func newSoloDepthwise(c Convolution, m *Matrix, weights []float32, factors []Factors) *soloDepthwise {
	d := &soloDepthwise{
		Convolution: c, filters: make([]filter, c.Groups), factors: factors,
		masks: make([]runMasks, roundUp(c.Out.Width, run)/run), zeros: make([]float32, c.In.Width+2*Margin),
	}
	c.eachTap(m, func(edge, channel, tap int) { d.filters[channel][tap] = weights[edge] })
	for x := range c.Out.Width {
		d.masks[x/run][side][x%run] = ^uint32(0)
		for tap := range side {
			if c.sourceOf(1, x, tap) != nowhere {
				d.masks[x/run][tap][x%run] = ^uint32(0)
			}
		}
	}
	return d
}

// Scratch implements [SoloConv].
func (d *soloDepthwise) Scratch() int { return 0 }

// Forward implements [SoloConv].
func (d *soloDepthwise) Forward(y, base, framed, _ []float32) {
	require(base == nil, "a depthwise convolution takes no base")
	require(len(framed) >= d.In.Size()+2*Margin && cap(y) >= d.Out.Size()+Margin, "an image lacks its margins")
	inPitch, outPitch := d.In.Height*d.In.Width, d.Out.Height*d.Out.Width
	y = y[:cap(y)]
	// A row goes through all channels in one call. In a large image, the rows between the borders go through one
	// channel in a call instead, which reads it as one stream.
	from, to := d.innerRows()
	for row := range d.Out.Height {
		if row < from || row >= to {
			d.filter(y, framed, row, d.Groups, inPitch, outPitch, d.filters, d.factors)
		}
	}
	for c := 0; from < to && c < d.Groups; c++ {
		d.filter(y[c*outPitch:], framed[c*inPitch:], from, to-from, d.Stride[0]*d.In.Width, d.Out.Width,
			d.filters[c:c+1], d.factors[c:c+1])
	}
}

// innerRows returns those whose window lies inside the image, or none if that is small.
func (d *soloDepthwise) innerRows() (from, to int) {
	if d.Out.Height*len(d.masks) < leastRuns {
		return 0, 0
	}
	return inside(-d.Padding[0], d.Stride[0], d.Out.Height, d.In.Height-d.reach(0)+1)
}

// filter computes a row, and further ones at some pitches.
func (d *soloDepthwise) filter(y, framed []float32, row, count, inPitch, outPitch int, filters []filter, k []Factors) {
	var rows [side]view
	for tap := range rows {
		rows[tap] = view{data: d.zeros}
		if source := d.sourceOf(0, row, tap); source != nowhere {
			rows[tap] = view{data: framed[Margin+source*d.In.Width-d.Padding[1]:], pitch: inPitch}
		}
	}
	dst := view{data: y[row*d.Out.Width:], pitch: outPitch}
	active.soloFilterRow(dst, rows[0], rows[1], rows[2], count, d.masks, filters, k, d.Stride[1])
}

// soloFilterRowPlain takes rows that start with what the first column of taps reads for the first result. There may
// be one filter for all. The assembly also reads the values that do not count, and writes them back unchanged.
func soloFilterRowPlain(dst, u, v, w view, channels int, masks []runMasks, filters []filter, k []Factors, stride int) {
	rows := [side]view{u, v, w}
	for channel := range channels {
		for x := 0; x < len(masks)*run && masks[x/run][side][x%run] != 0; x++ {
			y := dst.data[channel*dst.pitch+x:][:1]
			y[0] = 0
			for tap, weight := range &filters[min(channel, len(filters)-1)] {
				if row := &rows[tap/side]; masks[x/run][tap%side][x%run] != 0 {
					y[0] += weight * row.data[channel*row.pitch+x*stride+tap%side]
				}
			}
			finishPlain(y, k[min(channel, len(k)-1)])
		}
	}
}
