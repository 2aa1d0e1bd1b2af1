package kernel

import (
	"slices"
	"sync"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// An Image is the shape of a sample that has a place in a picture for each value.
//
// In tiles, its neurons are numbered by channel, then row, then column. Convolutions use another
// layout, planes, in which a group of [Depth] samples is stored as [row][channel][column][sample].
// A few rows of a group fit the cache, and are read as one stream. A batch takes the same memory in both.
type Image struct{ Channels, Height, Width int }

// Depth returns the number of samples in a group, which fill a vector.
func Depth() int { return active.depth }

// Groups returns the number of groups that n samples need.
func Groups(n int) int { return (n + Depth() - 1) / Depth() }

// Size returns the number of values in a sample.
func (m Image) Size() int { return m.Channels * m.Height * m.Width }

// Group returns one group of a batch in planes, or nil for a nil batch.
func (m Image) Group(batch []Lanes, g int) []float32 {
	return span(Floats(batch), g*m.Size()*Depth(), (g+1)*m.Size()*Depth())
}

// Offset returns the place of a value of a group's first sample.
func (m Image) Offset(channel, y, x int) int { return ((y*m.Channels+channel)*m.Width + x) * Depth() }

// at returns the view of a group's row from a column on.
func (m Image) at(group []float32, y, x, stride int) view {
	return view{group[m.Offset(0, y, x):], m.Width * Depth(), stride * Depth()}
}

// row returns the view of a whole row of a group.
func (m Image) row(group []float32, y int) view { return m.at(group, y, 0, 1) }

// inTile returns the view of a row of one of a tile's groups.
func (m Image) inTile(tile []Lanes, g, y int) view {
	return view{Floats(tile)[y*m.Width*Width+g*Depth():], m.Height * m.Width * Width, Width}
}

// ToPlanes copies a cut of the rows of a tile's groups that hold its first samples.
func (m Image) ToPlanes(planes, tile []Lanes, samples int, c parallel.Cut) {
	for y, end := c.Range(m.Height); y < end; y++ {
		for g := range Groups(samples) {
			active.affine.unary(m.Channels, m.Width, unchanged, m.row(m.Group(planes, g), y), m.inTile(tile, g, y))
		}
	}
}

// ToTile is the reverse of ToPlanes. The other groups become zero.
func (m Image) ToTile(tile, planes []Lanes, samples int, c parallel.Cut) {
	for y, end := c.Range(m.Height); y < end; y++ {
		for g := range Groups(Width) {
			if dst := m.inTile(tile, g, y); g < Groups(samples) {
				active.affine.unary(m.Channels, m.Width, unchanged, dst, m.row(m.Group(planes, g), y))
			} else {
				active.fill.unary(m.Channels, m.Width, zeros, dst, dst)
			}
		}
	}
}

// TakeSample copies one of a batch in planes to a row.
func (m Image) TakeSample(row []float32, batch []Lanes, sample int) {
	m.eachLine(row, batch, sample, func(line, lanes []float32, depth int) {
		for x := range line {
			line[x] = lanes[x*depth]
		}
	})
}

// PutSample is the reverse of TakeSample.
func (m Image) PutSample(batch []Lanes, row []float32, sample int) {
	m.eachLine(row, batch, sample, func(line, lanes []float32, depth int) {
		for x, v := range line {
			lanes[x*depth] = v
		}
	})
}

func (m Image) eachLine(row []float32, batch []Lanes, sample int, do func(line, lanes []float32, depth int)) {
	group := m.Group(batch, sample/Depth())[sample%Depth():]
	for i := range m.Channels * m.Height {
		do(row[i*m.Width:][:m.Width], group[m.Offset(i/m.Height, i%m.Height, 0):], Depth())
	}
}

// A Window says which values of an image each output looks at. Pairs are for the height and the width.
type Window struct {
	Size     [2]int `json:"size"`
	Stride   [2]int `json:"stride"`
	Dilation [2]int `json:"dilation"`
	Padding  [4]int `json:"padding"` // top, left, bottom, right
}

// reach returns the length that the window spans along an axis.
func (w Window) reach(axis int) int { return (w.Size[axis]-1)*w.Dilation[axis] + 1 }

// phases returns the remainders of the taps' places along an axis by the stride.
func (w Window) phases(axis int) (phases []int) {
	for tap := range w.Size[axis] {
		phases = append(phases, tap*w.Dilation[axis]%w.Stride[axis])
	}
	slices.Sort(phases)
	return slices.Compact(phases)
}

// Over returns the image of the window's positions, whose height or width is 0 if it does not fit.
func (w Window) Over(in Image, channels int) Image {
	positions := func(axis, length int) int {
		return max(0, length+w.Padding[axis]+w.Padding[axis+2]-w.reach(axis)+w.Stride[axis]) / w.Stride[axis]
	}
	return Image{channels, positions(0, in.Height), positions(1, in.Width)}
}

// Place returns the row or column of the input that a tap of the window reads at a position. It may lie in the padding.
func (w Window) Place(axis, position, tap int) int {
	return position*w.Stride[axis] + tap*w.Dilation[axis] - w.Padding[axis]
}

// inside returns the range of the numbers i below n for which first + i × stride is from 0 up to length.
func inside(first, stride, n, length int) (from, to int) {
	from = min(n, max(0, (stride-1-first)/stride))
	return from, max(from, min(n, (length-first+stride-1)/stride))
}

// These hold working memory that is not in use. Layers share it, so it stays in the cache.
var scratch, partialSums spares

// Spares are workspaces.
type spares struct{ sync.Pool }

type workspace struct{ free, all []float32 }

// borrow returns a workspace of some size with unspecified contents, which is to be put back.
func (s *spares) borrow(size int) *workspace {
	w, ok := s.Get().(*workspace)
	if !ok || len(w.all) < size {
		w = &workspace{all: Floats(NewTiles(1, Tiles(size)))}
	}
	w.free = w.all
	return w
}

func (w *workspace) take(n int) (part []float32) {
	part, w.free = w.free[:n:n], w.free[n:]
	return part
}
