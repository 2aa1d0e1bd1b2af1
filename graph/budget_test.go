package graph

import (
	"slices"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestApportionIsExact(t *testing.T) {
	if got := apportion(10, []float64{1, 1, 1, 0}, []int{9, 9, 1, 9}); !slices.Equal(got, []int{5, 4, 1, 0}) {
		t.Errorf("got %v, want [5 4 1 0]", got)
	}
	rng := Rand(1)
	for range 2000 {
		shares, limits, room := make([]float64, 5), make([]int, 5), 0
		for i := range shares {
			shares[i], limits[i] = float64(1+rng.IntN(9))/10, rng.IntN(50)
			room += limits[i]
		}
		total := rng.IntN(room + 1)
		left := total
		for i, part := range apportion(total, shares, limits) {
			left -= part
			if part < 0 || part > limits[i] {
				t.Fatalf("part %d is %d, with limits %v", i, part, limits)
			}
		}
		if left != 0 {
			t.Fatalf("%d of %d are left over, with shares %v and limits %v", left, total, shares, limits)
		}
	}
}
