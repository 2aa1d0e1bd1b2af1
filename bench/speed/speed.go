// Package speed measures how fast [train.Fit] steps through fixed workloads.
package speed

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/parallel"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/train"
)

// A Config says how to measure.
type Config struct {
	Threads int           // 0 means all
	Window  time.Duration // the least length of one measurement, half a second by default
	Repeats int           // measurements after the warm-up, 5 by default
	Seed    uint64
	// Cores, if not 0, asks for an estimate for that many. The steps then run on one.
	Cores int
	// IDs makes the random rows of a prediction zeros and ones, which an embedding takes.
	IDs bool
}

// A Result has the median, least and greatest rate over the repeats.
type Result struct {
	Workload         string  `json:"workload"`
	SamplesPerSecond float64 `json:"samples_per_s"`
	Min              float64 `json:"min"`
	Max              float64 `json:"max"`
	MsPerGeneration  float64 `json:"ms_per_generation,omitempty"` // of the maze
	// Megabytes is the live heap that training adds to that of its data.
	Megabytes float64 `json:"memory_mb,omitempty"`
	Edges     int     `json:"edges"`
	Batch     int     `json:"batch"`
	Threads   int     `json:"threads"`
	Kernel    string  `json:"kernel"`
	// Model is there if the config asks for it.
	Model *Scaling `json:"model,omitempty"`
}

// A Scaling is an estimate for more cores, as a parallel.Model makes it.
type Scaling struct {
	Cores int `json:"cores"`
	// SerialShare is that of a step's time outside all parallel loops.
	SerialShare float64 `json:"serial_share"`
	// Step and LongestPiece are in microseconds, on one core.
	Step         float64 `json:"step_us"`
	LongestPiece float64 `json:"longest_piece_us"`
	SpeedUp      float64 `json:"speed_up"`
}

// scalingOf returns the estimate for some steps that took a time, or nil if none is asked for.
func scalingOf(m *parallel.Model, steps int, spent time.Duration) *Scaling {
	if m.Cores == 0 {
		return nil
	}
	return &Scaling{
		Cores: m.Cores, SerialShare: 1 - m.Shared.Seconds()/spent.Seconds(), SpeedUp: spent.Seconds() / (spent - m.Saved).Seconds(),
		Step: spent.Seconds() * 1e6 / float64(steps), LongestPiece: m.LongestPiece().Seconds() * 1e6,
	}
}

// Measure trains the workload's network with [train.Fit] and Adam on 16 batches of
// random float32 samples, and times the steps from a callback. So the time
// includes shuffling, gathering each batch, both passes and the update.
func (w Workload) Measure(ctx context.Context, c Config) (Result, error) {
	if c.Window < 0 || c.Repeats < 0 {
		return Result{}, fmt.Errorf("there are %d repeats of %v, want more than 0 of both", c.Repeats, c.Window)
	}
	model := &parallel.Model{Cores: c.Cores}
	if model.Reset(); c.Cores > 0 {
		defer model.Start()()
	}
	if w.build == nil {
		return w.measureMaze(ctx, c, model)
	}
	set, err := w.samples(16*w.batch, c.Seed)
	if err != nil {
		return Result{}, err
	}
	before := liveHeap()
	net, err := w.build(c.Seed)
	if err != nil {
		return Result{}, err
	}
	watch := &stopwatch{model: model, window: cmp.Or(c.Window, time.Second/2), repeats: cmp.Or(c.Repeats, 5)}
	if _, err := train.Fit(ctx, net, datasets.Data{Train: set}, train.Config{
		Epochs: math.MaxInt32, BatchSize: w.batch, Optimizer: &train.Adam{Rate: 1e-3},
		Validation: train.Off, Threads: c.Threads, Seed: c.Seed, Callbacks: []train.Callback{watch},
	}); err != nil {
		return Result{}, err
	}
	rates := slices.Sorted(slices.Values(watch.rates[1:]))
	samples := func(rate float64) float64 { return math.Round(10*rate*float64(w.batch)) / 10 }
	return Result{
		Workload: w.name, SamplesPerSecond: samples(lists.Median(rates)),
		Min: samples(rates[0]), Max: samples(rates[len(rates)-1]),
		Megabytes: math.Round(max(watch.heap-before, 0)/1e5) / 10,
		Edges:     net.Circuit().Size().Edges, Batch: w.batch, Threads: parallel.Threads(c.Threads), Kernel: kernel.Name(), Model: watch.scaling,
	}, nil
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func (w Workload) samples(n int, randomSeed uint64) (*datasets.Set, error) {
	if strings.HasPrefix(w.name, "gpt") {
		rng := seed.Stream(randomSeed, "samples")
		ids := lists.Map(lists.Indices(n*w.features+1), func(int) int { return rng.IntN(characters) })
		return datasets.FromText(ids, characters, w.features)
	}
	if !strings.HasPrefix(w.name, "leaky") {
		return randomSet(n, w.features, randomSeed)
	}
	steps, err := randomSet(n*leakySteps, w.features, randomSeed)
	if err != nil {
		return nil, err
	}
	return steps.Sequences(slices.Repeat([]int{leakySteps}, n), samples.Cut{EveryStep: true})
}

func randomSet(samples, features int, randomSeed uint64) (*datasets.Set, error) {
	rng := seed.Stream(randomSeed, "samples")
	rows, labels := make([][]float32, samples), make([]int, samples)
	for i := range rows {
		rows[i], labels[i] = make([]float32, features), rng.IntN(classes)
		for k := range rows[i] {
			rows[i][k] = rng.Float32()
		}
	}
	return datasets.FromLabels(rows, labels, classes)
}

// A stopwatch records steps per second in one window after another, the first
// being the warm-up, and then stops the run.
type stopwatch struct {
	window  time.Duration
	repeats int
	start   time.Time
	steps   int
	rates   []float64
	heap    float64
	model   *parallel.Model
	scaling *Scaling // in the last window
}

func (w *stopwatch) On(event train.Event, s *train.State) error {
	switch event {
	case train.Start:
		w.start = time.Now()
	case train.AfterStep:
		w.steps++
		if w.model.Cores > 0 {
			w.model.EndStep()
		}
		if elapsed := time.Since(w.start); elapsed >= w.window && w.steps >= 2 {
			w.rates = append(w.rates, float64(w.steps)/elapsed.Seconds())
			w.scaling = scalingOf(w.model, w.steps, elapsed)
			w.model.Reset()
			w.start, w.steps = time.Now(), 0
		}
		if len(w.rates) > w.repeats {
			w.heap = liveHeap()
			s.Stop()
		}
	}
	return nil
}
