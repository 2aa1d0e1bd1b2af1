package samples

import (
	"math"
	"testing"

	"github.com/coppice-ml/coppice/internal/lists"
)

// The wanted values are those of statsmodels' kpss with nlags=2.
func TestKPSS(t *testing.T) {
	for slope, want := range map[float64]float64{0.02: 1.8953341, 0: 0.0150149} {
		values := lists.Map(lists.Indices(100), func(i int) float64 { return math.Sin(float64(i)) + slope*float64(i) })
		if got := kpss(values); math.Abs(got-want) > 1e-6 {
			t.Errorf("with the slope %v it is %v, want %v", slope, got, want)
		}
	}
}
