package plots

import (
	"testing"

	"gonum.org/v1/plot"
)

func TestAShortAxisHasTicksToReadBy(t *testing.T) {
	for _, marker := range []plot.Ticker{logTicks{}, stretched{100}} {
		for _, ends := range [][2]float64{{28, 68}, {21, 49}, {98.1, 98.9}, {1, 99}} {
			if ticks := marker.Ticks(ends[0], ends[1]); len(ticks) < 3 {
				t.Errorf("%T marks %v at %v, want three ticks or more", marker, ends, ticks)
			}
		}
	}
}
