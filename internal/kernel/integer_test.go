package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// inBlocks gives each four rows the columns of their first.
func inBlocks(m *Matrix) *Matrix {
	start, index := []int32{0}, []int32{}
	for r := range m.rows {
		index = append(index, m.row(r-r%bundleRows)...)
		start = append(start, int32(len(index)))
	}
	return NewMatrix(start, index, m.cols)
}

// randomQuantizer has ranges that values from -1 to 1 often leave.
func randomQuantizer(rng *rand.Rand, channels int) *Quantizer {
	q := new(Quantizer)
	for range channels {
		q.Factors, q.Shifts = append(q.Factors, 100+300*rng.Float32()), append(q.Shifts, float32(rng.IntN(TopLevel)))
	}
	return q
}

// harshWeights are mostly large and of one sign, so that 16 bits cannot hold the sum of most pairs.
func harshWeights(rng *rand.Rand, m *Matrix, q *Quantizer) []float32 {
	weights := make([]float32, m.Edges())
	q.each(m, func(edge, row, channel int) {
		weights[edge] = (1 - 1.3*rng.Float32()*rng.Float32()) * q.Factors[channel] / 1000 * float32(1-row/8%2*2)
	})
	return weights
}

func TestQuantizingRoundsToTheNearestLevel(t *testing.T) {
	onEachPath(t, func(t *testing.T, _ *rand.Rand) {
		far := float32(math.Inf(1))
		x := slices.Repeat([]float32{-far, -3e9, -5.3, -5.25, -4.75, -4.25, 0, 0.2, 122.25, 122.3, 123, 3e9, far, far - far, 1, 2}, 2)
		want := slices.Repeat([]byte{0, 0, 0, 0, 0, 2, 10, 10, 254, 255, 255, 255, 255, 255, 12, 14}, 2)
		got := make([]byte, Width)
		if (&Quantizer{Factors: []float32{2}, Shifts: []float32{10}}).quantize(got, x, Width, 0, 0); !slices.Equal(got, want) {
			t.Errorf("the levels are %v, want %v", got, want)
		}
	})
}

func TestIntegersAreTheNearestAndStayAsTheyAre(t *testing.T) {
	m, q := NewMatrix([]int32{0, 3, 3, 4}, []int32{0, 1, 2, 1}, 3), &Quantizer{Factors: []float32{1, 2, 4}, Shifts: make([]float32, 3)}
	n := NewIntegers(m, []float32{-254, 10.2, 404, 0}, q)
	if !slices.Equal(n.Weights, []int8{-127, 3, 51, 0}) || !slices.Equal(n.Floats(), []float32{-254, 12, 408, 0}) {
		t.Errorf("the weights are %v, which stand for %v", n.Weights, n.Floats())
	}
	if again := NewIntegers(m, n.Floats(), q); !slices.Equal(again.Weights, n.Weights) {
		t.Errorf("rounded again, the weights are %v, want %v", again.Weights, n.Weights)
	}
}

func TestIntegerProductsGiveTheExactSums(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for i, size := range [][2]int{{1, 1}, {3, 5}, {33, 15}, {64, 47}, {21, 501}} {
			for k, density := range []float64{0, 0.01, 0.1, 0.4, 0.8, 1} {
				m, tiles := randomMatrix(rng, size[0], size[1], density), 1+(i+k)%3
				if k%2 == i%2 {
					m = inBlocks(m)
				}
				q, bias := randomQuantizer(rng, m.cols), guarded(t, rng, m.rows)
				n := NewIntegers(m, harshWeights(rng, m, q), q)
				x, y, shifted := randomLanes(t, rng, tiles*m.cols), randomLanes(t, rng, tiles*m.rows), n.shifted(bias)
				NewIntegerProduct(n, bias, tiles).Mul(y, x, Identity, guarded(t, rng, IntegerScratch(m.cols)))
				for at, got := range Floats(y) {
					r, sum := at/Width%m.rows, int32(0)
					for e, column := range m.row(r) {
						sum += int32(n.Weights[int(m.start[r])+e]) * int32(q.Level(int(column), x[at/Width/m.rows*m.cols+int(column)][at%Width]))
					}
					if want := finishSum(sum, n.Steps[r], shifted[r]); got != want {
						t.Fatalf("%v at density %v gives %v at %d, want %v", size, density, got, at, want)
					}
				}

				solo, alone := NewIntegerSoloProduct(n, bias), guarded(t, rng, m.rows+Margin)[:m.rows]
				solo.Mul(alone, firstSample(Floats(x[:m.cols])), guarded(t, rng, solo.Scratch()))
				if want := firstSample(Floats(y[:m.rows])); !slices.Equal(alone, want) {
					t.Fatalf("%v at density %v gives one sample %v, want %v", size, density, alone, want)
				}
			}
		}
	})
}

// checkSoloConvolutions compares those of one image with their definition, in floats and in integers, on top of a base.
func checkSoloConvolutions(t *testing.T, rng *rand.Rand, c Convolution, m *Matrix, x picture, clamp Clamp) {
	q, bias, taps := randomQuantizer(rng, c.In.Channels), guarded(t, rng, m.rows), c.Size[0]*c.Size[1]
	q.Channels = c.Channels()
	n := NewIntegers(m, harshWeights(rng, m, q), q)
	weights, image := n.Floats(), firstSample(Floats(x.tile))
	var base []float32
	if c.Groups == 1 {
		base = guarded(t, rng, c.Out.Size())
	}
	for name, conv := range map[string]SoloConv{"floats": NewSoloConv(c, m, weights, bias, clamp), "integers": NewIntegerConv(c, n, bias, clamp)} {
		want := make([]float64, c.Out.Size())
		c.Channels().each(m, func(edge, row, channel int) {
			eachSample(c.In, c.Out, c.Window, channel, row, int(m.index[edge])%taps, func(from, to int) {
				if v := image[from/Width]; to%Width == 0 && name == "integers" {
					want[to/Width] += float64(weights[edge]) * float64(q.Round(channel, v))
				} else if to%Width == 0 {
					want[to/Width] += float64(weights[edge]) * float64(v)
				}
			})
		})
		for i := range want {
			if want[i] += float64(bias[i/(len(want)/m.rows)]); base != nil {
				want[i] += float64(base[i])
			}
			want[i] = min(max(want[i], float64(clamp.Floor)), float64(ceilingOf(clamp.Factors())))
		}
		got := guarded(t, rng, len(want)+Margin)[:len(want)]
		conv.Forward(got, base, x.framed(), guarded(t, rng, conv.Scratch()))
		near(t, fmt.Sprintf("%+v with %d edges in %s", c, m.Edges(), name), got, want, 1e-4)
	}
}
