package kernel

// This file has the rows that a convolution in planes reads and writes, and those that it copies.

// A section is some neighboring channels of an image in planes. Each of its rows is so many joined ones of the image.
type section struct {
	whole                   Image
	first, channels, joined int
}

func (s section) image() Image {
	return Image{s.channels, s.whole.Height / s.joined, s.whole.Width * s.joined}
}

// eachRun passes n columns of a row of a group, from one on and at a stride. They come in runs, each with its place
// among them and its length. A joined row must be taken whole.
func (s section) eachRun(group []float32, y, x, stride, n int, do func(own view, at, n int)) {
	for i := 0; n > 0 && i < s.joined; i++ {
		do(fromChannel(s.whole.at(group, y*s.joined+i, x, stride), s.first), i*n/s.joined, n/s.joined)
	}
}

// rows returns the memory of those of some rows that a group has. It is nil for a part of the channels, which lie apart.
func (s section) rows(group []float32, first, n int) []float32 {
	if s.channels < s.whole.Channels {
		return nil
	}
	offset := func(y int) int { return min(len(group), s.whole.Offset(0, max(y, 0)*s.joined, 0)) }
	return group[offset(first):offset(first+n)]
}

// fromColumn returns a view from a column on, which may be one past its last.
func fromColumn(v view, column int) view {
	return view{v.data[min(len(v.data), column*v.step):], v.pitch, v.step}
}

// bandFloats is the size up to which a band holds further rows, so that it seldom has to move some.
const bandFloats = 32 << 10

// A band holds the copies of some neighboring rows, and slides down an image. So they stay in the cache.
type band struct {
	data []float32
	// pitch is the size of a row. A window spans reach rows, and there is room for capacity.
	pitch, reach, capacity int
	// It holds the rows from first up to end.
	first, end int
}

// newBand returns one that lacks its data, for a window that moves by a stride over so many rows.
func newBand(pitch, reach, stride, rows int) band {
	b := band{pitch: pitch, reach: reach, capacity: reach}
	if kept := reach - stride; kept > 0 {
		b.capacity = min(max(rows, reach), max(bandFloats/pitch, 3*reach))
	}
	return b
}

func (b *band) size() int { return b.capacity * b.pitch }

// from returns the window that starts at a row, and has fill set those that it lacks. The rows must not go back.
func (b *band) from(row int, fill func(dst []float32, row int)) []float32 {
	switch {
	case row >= b.end || b.first == b.end:
		b.first, b.end = row, row
	case row+b.reach > b.first+b.capacity:
		copy(b.data, b.data[(row-b.first)*b.pitch:(b.end-b.first)*b.pitch])
		b.first = row
	}
	for ; b.end < row+b.reach; b.end++ {
		fill(b.data[(b.end-b.first)*b.pitch:][:b.pitch], b.end)
	}
	return b.data[(row-b.first)*b.pitch:][:b.reach*b.pitch]
}
