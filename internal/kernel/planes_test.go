package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/internal/parallel"
)

// onEachDepth also runs the plain kernels on groups as deep as those of AVX-512.
func onEachDepth(t *testing.T, test func(t *testing.T, rng *rand.Rand)) {
	deep := plain
	deep.name, deep.planeKernels = "generic-16", plainPlanes(maxDepth)
	defer func(before []*path) { paths = before }(paths)
	paths = append(slices.Clip(paths), &deep)
	onEachPath(t, test)
}

var thirds = []parallel.Cut{{Index: 2, Of: 3}, {Index: 0, Of: 3}, {Index: 1, Of: 3}}

// A picture is one tile of images, in both layouts.
type picture struct {
	Image
	tile, planes []Lanes
}

func randomPicture(t *testing.T, rng *rand.Rand, m Image) picture {
	p := picture{m, randomLanes(t, rng, m.Size()), randomLanes(t, rng, m.Size())}
	m.ToPlanes(p.planes, p.tile, Width, parallel.Cut{})
	return p
}

// result returns the planes in the order of a tile.
func (p picture) result() []float32 {
	p.ToTile(p.tile, p.planes, Width, parallel.Cut{})
	return Floats(p.tile)
}

// framed returns the first image, between margins that must not count.
func (p picture) framed() []float32 {
	margin := slices.Repeat([]float32{float32(math.NaN())}, Margin)
	return slices.Concat(margin, firstSample(Floats(p.tile)), margin)
}

func firstSample[T any](tile []T) (sample []T) {
	for lanes := range slices.Chunk(tile, Width) {
		sample = append(sample, lanes[0])
	}
	return sample
}

// eachSample calls do with the places in two tiles that a tap joins, if it lies inside the image.
func eachSample(in, out Image, w Window, inChannel, outChannel, tap int, do func(from, to int)) {
	for i := range out.Height * out.Width {
		y := i/out.Width*w.Stride[0] + tap/w.Size[1]*w.Dilation[0] - w.Padding[0]
		x := i%out.Width*w.Stride[1] + tap%w.Size[1]*w.Dilation[1] - w.Padding[1]
		for s := 0; s < Width && 0 <= y && y < in.Height && 0 <= x && x < in.Width; s++ {
			do(((inChannel*in.Height+y)*in.Width+x)*Width+s, (outChannel*out.Height*out.Width+i)*Width+s)
		}
	}
}

func randomWindow(rng *rand.Rand, channels int) (in Image, w Window) {
	for {
		in = Image{channels, 1 + rng.IntN(7) + rng.IntN(4)/3*rng.IntN(20), 1 + rng.IntN(21)}
		for axis := range 2 {
			w.Size[axis], w.Stride[axis], w.Dilation[axis] = 1+rng.IntN(4), 1+rng.IntN(3), 1+rng.IntN(5)/2
			w.Padding[axis], w.Padding[axis+2] = rng.IntN(4), rng.IntN(4)
		}
		if w.Over(in, 1).Size() > 0 {
			return in, w
		}
	}
}

func TestConvolutionsMatchTheirDefinition(t *testing.T) {
	onEachDepth(t, func(t *testing.T, rng *rand.Rand) {
		for trial := range 60 {
			groups := 1 + rng.IntN(2)
			channels, filters := groups*(1+rng.IntN(4)), groups*(1+rng.IntN(7))
			if trial < 3 { // enough for several blocks
				channels, filters = 70*groups, 70*groups
			}
			in, w := randomWindow(rng, channels)
			if trial < 3 {
				in, w = Image{channels, 2, 3}, Window{[2]int{2, 2}, [2]int{1, 1}, [2]int{1, 1}, [4]int{0, 1, 0, 0}}
			}
			if trial == 3 || trial == 4 { // enough for several bands
				in, filters = Image{40 * groups, 37, 21}, groups
				channels = in.Channels
			}
			c := Convolution{in, w.Over(in, filters), w, groups}
			m := randomMatrix(rng, filters, channels/groups*w.Size[0]*w.Size[1], []float64{1, 0.8, 0.3, 0.1, 0}[trial%5])
			if trial%4 == 3 {
				m = inBlocks(m)
			}
			checkConvolution(t, rng, c, m, []Clamp{{}, NoClamp, {Ceiling: 1}}[trial%3])
		}
	})
}

// These take routes of their own: in several pieces, with joined rows, and through a band that has to slide.
func TestDepthwiseAndPointwiseConvolutionsMatchTheirDefinition(t *testing.T) {
	square := func(size, stride int) Window {
		half := size / 2
		return Window{[2]int{size, size}, [2]int{stride, stride}, [2]int{1, 1}, [4]int{half, half, half, half}}
	}
	onEachDepth(t, func(t *testing.T, rng *rand.Rand) {
		for i, c := range []Convolution{
			{In: Image{37, 19, 17}, Out: Image{Channels: 37}, Window: square(3, 1), Groups: 37},
			{In: Image{35, 23, 18}, Out: Image{Channels: 70}, Window: square(3, 2), Groups: 35},
			{In: Image{35, 23, 18}, Out: Image{Channels: 35}, Window: square(3, 2), Groups: 35},
			{In: Image{37, 19, 17}, Out: Image{Channels: 37}, Window: square(5, 1), Groups: 37},
			{In: Image{2, 23, 17}, Out: Image{Channels: 2}, Window: square(3, 1), Groups: 2},
			{In: Image{2, 50, 35}, Out: Image{Channels: 2}, Window: square(3, 2), Groups: 2},
			{In: Image{138, 9, 9}, Out: Image{Channels: 69}, Window: square(1, 1), Groups: 69},
			{In: Image{9, 4, 4}, Out: Image{Channels: 7}, Window: square(1, 1), Groups: 1},
			{In: Image{5, 6, 1}, Out: Image{Channels: 3}, Window: square(1, 1), Groups: 1},
			{In: Image{4, 10, 3}, Out: Image{Channels: 6}, Window: square(1, 1), Groups: 2},
			{In: Image{70, 31, 29}, Out: Image{Channels: 13}, Window: square(1, 1), Groups: 1},
			{In: Image{6, 7, 7}, Out: Image{Channels: 13}, Window: square(3, 1), Groups: 1},
			{In: Image{3, 9, 150}, Out: Image{Channels: 5}, Window: square(3, 2), Groups: 1},
			{In: Image{390, 7, 11}, Out: Image{Channels: 3}, Window: square(1, 1), Groups: 1},
		} {
			c.Out = c.Over(c.In, c.Out.Channels)
			m := randomMatrix(rng, c.Out.Channels, c.Places(), 0.8)
			checkConvolution(t, rng, c, m, []Clamp{{Ceiling: 1}, NoClamp}[i%2])
		}
		for trial := range 40 {
			in, w := randomWindow(rng, 2+rng.IntN(3))
			c := Convolution{in, w.Over(in, in.Channels), w, in.Channels}
			checkConvolution(t, rng, c, randomMatrix(rng, in.Channels, c.Places(), 0.8), []Clamp{{}, NoClamp}[trial%2])
		}
	})
}

func checkConvolution(t *testing.T, rng *rand.Rand, c Convolution, m *Matrix, clamp Clamp) {
	x, dx, y, dy := randomPicture(t, rng, c.In), randomPicture(t, rng, c.In), randomPicture(t, rng, c.Out), randomPicture(t, rng, c.Out)
	w, taps := guarded(t, rng, m.Edges()), c.Size[0]*c.Size[1]
	eachProduct := func(do func(e, from, to int)) {
		for r := range m.rows {
			for i, column := range m.row(r) {
				channel := r/(m.rows/c.Groups)*(c.In.Channels/c.Groups) + int(column)/taps
				eachSample(c.In, c.Out, c.Window, channel, r, int(column)%taps, func(from, to int) { do(int(m.start[r])+i, from, to) })
			}
		}
	}
	var conv Conv
	k := clamp.Factors()
	k.Shift = 0.5
	conv.Load(c, m, w)
	for g := range Groups(Width) {
		for _, cut := range thirds {
			conv.Forward(c.Out.Group(y.planes, g), c.In.Group(x.planes, g), []Factors{k}, cut)
		}
	}
	wantY := slices.Repeat([]float64{0.5}, len(y.tile)*Width)
	eachProduct(func(e, from, to int) { wantY[to] += float64(w[e]) * float64(Floats(x.tile)[from]) })
	for i := range wantY {
		wantY[i] = min(max(wantY[i], float64(k.Floor)), float64(ceilingOf(k)))
	}
	what := fmt.Sprintf("%+v with %d edges: ", c, m.Edges())
	near(t, what+"y", y.result(), wantY, 1e-4)
	solo := NewSoloConv(c, m, w, slices.Repeat([]float32{0.5}, m.rows), clamp)
	alone := guarded(t, rng, c.Out.Size()+Margin)[:c.Out.Size()]
	scratch := guarded(t, rng, solo.Scratch())
	copy(scratch, slices.Repeat([]float32{float32(math.NaN())}, len(scratch)))
	solo.Forward(alone, nil, x.framed(), scratch)
	near(t, what+"y of one image", alone, firstSample(wantY), 1e-4)
	checkSoloConvolutions(t, rng, c, m, x, clamp)

	g := ConvGradients{
		Weights: guarded(t, rng, m.Edges()), Bias: guarded(t, rng, m.rows),
		DX: dx.planes, DY: dy.planes, Y: y.planes, X: x.planes, Clamp: clamp, Samples: Width,
	}
	conv.Backward(2, g)
	dz, wantW, wantB, wantX := make([]float64, len(wantY)), make([]float64, len(w)), make([]float64, m.rows), make([]float64, len(x.tile)*Width)
	for i := range dz {
		dz[i] = float64(gated(Floats(dy.tile)[i], Floats(y.tile)[i], clamp.Factors()))
		wantB[i/(len(dz)/m.rows)] += dz[i]
	}
	eachProduct(func(e, from, to int) {
		wantW[e], wantX[from] = wantW[e]+dz[to]*float64(Floats(x.tile)[from]), wantX[from]+dz[to]*float64(w[e])
	})
	near(t, what+"weights", g.Weights, wantW, 1e-4)
	near(t, what+"bias", g.Bias, wantB, 1e-4)
	near(t, what+"dx", dx.result(), wantX, 1e-4)

	alike := g
	alike.Weights, alike.Bias, alike.DX = guarded(t, rng, m.Edges()), guarded(t, rng, m.rows), randomLanes(t, rng, len(dx.planes))
	conv.backwardIn(3, 2, alike)
	if !slices.Equal(slices.Concat(alike.Weights, alike.Bias, Floats(alike.DX)), slices.Concat(g.Weights, g.Bias, Floats(g.DX))) {
		t.Fatalf("%sthe gradients change when a group is cut into shares", what)
	}
}

func TestPoolsMatchTheirDefinition(t *testing.T) {
	onEachDepth(t, func(t *testing.T, rng *rand.Rand) {
		for trial := 0; trial < 60; {
			in, w := randomWindow(rng, 1+rng.IntN(3))
			seen := make([]float64, w.Over(in, 1).Size()*Width)
			for tap := range w.Size[0] * w.Size[1] {
				eachSample(in, w.Over(in, 1), w, 0, 0, tap, func(_, to int) { seen[to]++ })
			}
			p, err := NewPool(in, w, trial%3 > 0, trial%3 == 2)
			if (err == nil) != (slices.Min(seen) > 0) {
				t.Fatalf("%v %+v gives the error %v, want one only if a window sees nothing", in, w, err)
			} else if err == nil {
				checkPool(t, rng, p, seen)
				trial++
			}
		}
	})
}

func checkPool(t *testing.T, rng *rand.Rand, p *Pool, seen []float64) {
	x, dx, y, dy := randomPicture(t, rng, p.In), randomPicture(t, rng, p.In), randomPicture(t, rng, p.Out), randomPicture(t, rng, p.Out)
	values := Floats(x.tile)
	for i, v := range values {
		values[i] = float32(math.Round(float64(v))) // so that maxima tie
	}
	p.In.ToPlanes(x.planes, x.tile, Width, parallel.Cut{})
	wantY, wantX, winners := make([]float64, len(y.tile)*Width), make([]float64, len(values)), map[int]int{}
	for i := range p.In.Channels * p.Size[0] * p.Size[1] {
		eachSample(p.In, p.Out, p.Window, i%p.In.Channels, i%p.In.Channels, i/p.In.Channels, func(from, to int) {
			if count := seen[to%len(seen)]; p.average {
				if p.countPadding {
					count = float64(p.Size[0] * p.Size[1])
				}
				wantY[to], wantX[from] = wantY[to]+float64(values[from])/count, wantX[from]+float64(Floats(dy.tile)[to])/count
			} else if best, ok := winners[to]; !ok || values[from] > values[best] {
				winners[to] = from
			}
		})
	}
	for to, from := range winners {
		wantY[to], wantX[from] = float64(values[from]), wantX[from]+float64(Floats(dy.tile)[to])
	}
	for g := range Groups(Width) {
		for _, cut := range thirds {
			p.Forward(p.Out.Group(y.planes, g), p.In.Group(x.planes, g), cut)
		}
		for _, cut := range thirds {
			p.Backward(p.In.Group(dx.planes, g), p.Out.Group(dy.planes, g), p.Out.Group(y.planes, g), p.In.Group(x.planes, g), cut)
		}
	}
	what := fmt.Sprintf("%v %+v, average %v: ", p.In, p.Window, p.average)
	near(t, what+"y", y.result(), wantY, 1e-5)
	alone := guarded(t, rng, p.Out.Size()+Margin)[:p.Out.Size()]
	p.Solo().Forward(alone, x.framed())
	near(t, what+"y of one image", alone, firstSample(wantY), 1e-5)
	near(t, what+"dx", dx.result(), wantX, 1e-5)
	for i, from := range p.Winners(p.In.Group(x.planes, 0)) {
		if got, want := Floats(x.planes)[from], Floats(y.planes)[i]; !p.average && got != want {
			t.Fatalf("%swinner %d is %v, want %v", what, i, got, want)
		}
	}
}

func TestChannelKernelsMatchTheirDefinition(t *testing.T) {
	onEachDepth(t, func(t *testing.T, rng *rand.Rand) {
		m, k := Image{3, 2, 5}, []Factors{
			{2, 0.1, 0.3, 0, 0, -0.7, 0.6}, {-1, 3, -2, NoFloor, 0, 0.2, -1}, {0.5, 0.6, 0, 0.4, 0.9, 0, 2},
		}
		n := m.Size() * Depth()
		dy, x, affine, blend := guarded(t, rng, n), guarded(t, rng, n), guarded(t, rng, n), guarded(t, rng, n)
		sums := guarded(t, rng, 2*m.Channels*Depth())
		for _, cut := range thirds {
			m.Affine(affine, x, k, cut)
			m.Blend(blend, dy, x, k, cut)
			m.Moments(sums, dy, x, k, cut)
		}
		wantAffine, wantBlend, wantSums := make([]float64, n), make([]float64, n), make([]float64, len(sums))
		for i := range n {
			c := i / Depth() / m.Width % m.Channels
			k, g := k[c], dy[i]
			y := (x[i]-k.Center)*k.Scale + k.Shift
			if y <= k.Floor {
				y, g = k.Floor, 0
			} else if k.Ceiling != 0 && y >= k.Ceiling {
				y, g = k.Ceiling, 0
			}
			wantAffine[i], wantBlend[i] = float64(y), float64(g*k.Scale+(x[i]-k.Center)*k.Slope+k.Offset)
			wantSums[2*c*Depth()+i%Depth()] += float64(g - k.Offset)
			wantSums[(2*c+1)*Depth()+i%Depth()] += float64((g - k.Offset) * (x[i] - k.Center))
		}
		near(t, "affine", affine, wantAffine, 1e-5)
		near(t, "blend", blend, wantBlend, 1e-5)
		near(t, "moments", sums, wantSums, 1e-5)
	})
}

func TestNaNPassesRectifiersAndMaxima(t *testing.T) {
	onEachDepth(t, func(t *testing.T, rng *rand.Rand) {
		m := Image{1, 1, 3}
		pool, _ := NewPool(m, Window{[2]int{1, 3}, [2]int{1, 1}, [2]int{1, 1}, [4]int{}}, false, false)
		for column := range m.Width {
			x, y := guarded(t, rng, 3*Depth()), guarded(t, rng, Depth())
			x[column*Depth()] = float32(math.NaN())
			m.Affine(x, x, []Factors{{Scale: 1}}, parallel.Cut{})
			if pool.Forward(y, x, parallel.Cut{}); !math.IsNaN(float64(y[0])) || !(y[1] >= 0) {
				t.Errorf("a NaN in column %d of the first sample gives %v", column, y)
			}
		}
	})
}
