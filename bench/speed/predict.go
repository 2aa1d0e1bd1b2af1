package speed

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/memory"
	"github.com/coppice-ml/coppice/internal/seed"
)

// A Latency has the median, least and greatest time of a call over the repeats.
type Latency struct {
	MicrosecondsPerCall float64 `json:"us_per_call"`
	Min                 float64 `json:"min"`
	Max                 float64 `json:"max"`
	SamplesPerSecond    float64 `json:"samples_per_s"`
	Batch               int     `json:"batch"`
	Kernel              string  `json:"kernel"`
}

// A Predictor is a serve.Model or a layers.Network.
type Predictor interface {
	Inputs() int
	Outputs() int
	PredictInto(outputs, features []float32) error
}

// MeasureLatency times calls for a batch of random rows from 0 to 1, one after another, which give some rows of outputs.
func MeasureLatency(ctx context.Context, p Predictor, batch, results int, c Config) (Latency, error) {
	if err := memory.Check(fmt.Sprintf("a batch of %d", batch), 4*float64(batch)*float64(p.Inputs()+p.Outputs())); err != nil {
		return Latency{}, err
	}
	rng, features, outputs := seed.Stream(c.Seed, "samples"), make([]float32, batch*p.Inputs()), make([]float32, results*p.Outputs())
	for i := range features {
		features[i] = rng.Float32()
		if c.IDs {
			features[i] = float32(rng.IntN(2))
		}
	}
	var times []float64
	for range 1 + cmp.Or(c.Repeats, 5) {
		calls, start := 0, time.Now()
		for calls == 0 || time.Since(start) < cmp.Or(c.Window, time.Second/2) {
			for range 1 + calls/16 { // so that the clock costs nothing
				if err := p.PredictInto(outputs, features); err != nil {
					return Latency{}, err
				}
				calls++
			}
			if err := ctx.Err(); err != nil {
				return Latency{}, err
			}
		}
		times = append(times, time.Since(start).Seconds()*1e6/float64(calls))
	}
	times = slices.Sorted(slices.Values(times[1:]))
	round := func(x float64) float64 { return math.Round(100*x) / 100 }
	return Latency{
		MicrosecondsPerCall: round(lists.Median(times)), Min: round(times[0]), Max: round(times[len(times)-1]),
		SamplesPerSecond: math.Round(1e6 * float64(batch) / lists.Median(times)), Batch: batch, Kernel: kernel.Name(),
	}, nil
}
