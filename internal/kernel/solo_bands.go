package kernel

import "slices"

const (
	// bandBytes is the part of the L2 cache that the copies for a band may take.
	bandBytes = 192 << 10
	// soloStrip is the usual number of positions in a strip of one image.
	soloStrip = 2 * Width
	lineBytes = 64
)

// soloBands say how the input of a piece is copied, a band of the output's rows at a time. A band is copied once for
// each column of the window, shifted and cut to the output's width. What a tap sees at all its positions is then one
// stretch of a copy. All bands have the same size, so the last may overlap the one before it.
type soloBands struct {
	positions int   // of the output in a band
	firsts    []int // the first position of each
	// spreads make the copies of each band. It is nil where the input is read as it lies.
	spreads []*spread
	// inPitch is the distance between channels, and offsets has that of each tap in a channel's copies.
	inPitch int
	offsets []int
	// channelBytes is what a strip reads of those.
	channelBytes int
}

// inPlace returns the one band of a pointwise convolution whose channels lie some pitch apart.
func inPlace(c Convolution, pitch, size int) *soloBands {
	positions := c.Out.Height * c.Out.Width
	return &soloBands{positions: positions, firsts: []int{0}, inPitch: pitch, offsets: []int{0}, channelBytes: size * soloStrip}
}

// newSoloBands returns those for elements of some size.
func newSoloBands(c Convolution, size int) *soloBands {
	if c.isPointwise() { // which may be cut anywhere
		c.In.Height, c.In.Width = c.In.Height*c.In.Width, 1
		c.Out.Height, c.Out.Width = c.In.Height, 1
	}
	width, phases := c.Out.Width, c.phases(0)
	halo, copies := (c.reach(0)-1)/c.Stride[0], len(phases)*c.Size[1]
	rows := bandRows(c.Out, bandBytes/(size*c.In.Channels*copies*width)-halo)
	copyPitch := roundUp((rows+halo)*width, spreadBytes/size)
	b := &soloBands{positions: rows * width, inPitch: oddPitch(copies*copyPitch, size), offsets: make([]int, c.Size[0]*c.Size[1])}
	for next := 0; next < c.Out.Height; next += rows {
		first, band := min(next, c.Out.Height-rows), &spread{stride: c.Stride[1]}
		for i := range copies {
			for y := range rows + halo {
				band.addRow(i*copyPitch+y*width, width, c.In, c.Place(0, first+y, 0)+phases[i/c.Size[1]], c.Place(1, 0, i%c.Size[1]))
			}
		}
		b.firsts, b.spreads = append(b.firsts, first*width), append(b.spreads, band)
	}
	for tap := range b.offsets {
		y := tap / c.Size[1] * c.Dilation[0]
		phase, _ := slices.BinarySearch(phases, y%c.Stride[0])
		b.offsets[tap] = (phase*c.Size[1]+tap%c.Size[1])*copyPitch + y/c.Stride[0]*width
	}
	b.channelBytes = size * min(copies*(soloStrip+halo*width), len(b.offsets)*soloStrip)
	return b
}

// oddPitch rounds elements of some size up to an odd number of cache lines, so that the same column of many channels
// spreads over the cache.
func oddPitch(elements, size int) int {
	return (roundUp(elements*size, lineBytes)/lineBytes | 1) * lineBytes / size
}

// bandRows returns the most rows that take the fewest strips in all, from what fills a strip up to a limit.
func bandRows(out Image, limit int) (best int) {
	cost := func(rows int) int { return roundUp(out.Height, rows) / rows * roundUp(rows*out.Width, soloStrip) }
	best = min(out.Height, roundUp(soloStrip, out.Width)/out.Width)
	for rows := best + 1; rows <= min(out.Height, limit); rows++ {
		if cost(rows) <= cost(best) {
			best = rows
		}
	}
	return best
}
