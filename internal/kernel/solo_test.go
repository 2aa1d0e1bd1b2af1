package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestASoloProductIsALaneOfAProduct(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		forms := map[string]bool{}
		for _, size := range [][2]int{{1, 1}, {3, 5}, {33, 15}, {64, 47}, {97, 901}} {
			for _, density := range []float64{0, 0.005, 0.1, 0.4, 0.8, 1} {
				m := randomMatrix(rng, size[0], size[1], density)
				w, bias, x, y := guarded(t, rng, m.Edges()), guarded(t, rng, m.rows), randomLanes(t, rng, m.cols), randomLanes(t, rng, m.rows)
				var tiled Product
				tiled.Load(1, m, w)
				tiled.Mul(1, y, x, nil, bias, Identity)

				p, got := NewSoloProduct(m, w, bias), guarded(t, rng, m.rows+Margin)[:m.rows]
				sample := picture{tile: x}.framed()[Margin:][:m.cols]
				p.Mul(got, sample, guarded(t, rng, p.Scratch()))
				if want := firstSample(Floats(y)); !slices.Equal(got, want) {
					t.Fatalf("%v at density %v gives %v, want %v", size, density, got, want)
				}
				forms[fmt.Sprint(p.windows != nil, p.lookups != nil)] = true
				if p.windows != nil {
					fast, twin := make([]Lanes, len(p.bias)), make([]Lanes, len(p.bias))
					active.shuffle(fast, p.bias, p.w, sample, p.windows, p.counts)
					shufflePlain(twin, p.bias, p.w, sample, p.windows, p.counts)
					for i, v := range Floats(twin) {
						near(t, "a shuffled sum", Floats(fast)[i:], []float64{float64(v)}, 1e-4)
					}
				}
			}
		}
		if !forms["false true"] || forms["true false"] != active.shuffles {
			t.Errorf("the forms with windows and lookups that ran are %v", forms)
		}
	})
}

func TestLargest(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		for i := range 2*Width + 3 {
			x := guarded(t, rng, 2*Width+3)
			if x[i] = -100; Largest(x) != 100 {
				t.Errorf("with -100 at %d, the largest is %v", i, Largest(x))
			}
			if x[i] = float32(math.NaN()); !math.IsNaN(float64(Largest(x))) {
				t.Errorf("with NaN at %d, the largest is %v", i, Largest(x))
			}
		}
	})
}

func TestABlockProductIsAProduct(t *testing.T) {
	onEachPath(t, func(t *testing.T, rng *rand.Rand) {
		var p BlockProduct
		for _, size := range [][2]int{{8, 9}, {30, 70}, {301, 501}} {
			for _, act := range []Activation{Identity, ReLU, Tanh} {
				m := randomMatrix(rng, size[0], size[1], 0.3)
				if p.Load(m, guarded(t, rng, m.Edges()), nil); p.IsLoaded() {
					t.Fatalf("a random matrix of %v counts as blocks", size)
				}
				m = inBlocks(m)
				w, bias, x := guarded(t, rng, m.Edges()), guarded(t, rng, m.rows), randomLanes(t, rng, 3*m.cols)
				got, want := randomLanes(t, rng, 3*m.rows), randomLanes(t, rng, 3*m.rows)
				var tiled Product
				tiled.Load(1, m, w)
				tiled.Mul(1, want, x, nil, bias, act)
				if p.Load(m, w, bias); m.Dense() {
					continue
				}
				if p.Mul(2, got, nil, x, act); !slices.Equal(got, want) {
					t.Fatalf("%v with %v differs from the product for single edges", size, act)
				}
			}
		}
	})
}
