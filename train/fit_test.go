package train_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/train"
)

func TestMain(m *testing.M) { Offline(m) }

func blobs(samples int) datasets.Data {
	set := func(seed uint64, n int) *datasets.Set {
		rows, labels := Blobs(seed, n, 70, 5)
		return Must(datasets.FromLabels(rows, labels, 5))
	}
	return datasets.Data{Train: set(1, samples), Test: set(2, 100)}
}

func newNet(density float64) *layers.Network {
	return Must(models.MLP(models.Config{Inputs: 70, Outputs: 5, Budget: graph.Density(density), Dropout: 0.1, Seed: 1}, 200, 30))
}

// fit trains a new network and returns its file.
func fit(t *testing.T, density float64, config train.Config) []byte {
	net := newNet(density)
	Must(train.Fit(t.Context(), net, blobs(420), config))
	return Must(net.MarshalBinary())
}

func TestLearnsMNIST(t *testing.T) {
	net := Must(models.LeNet300100(models.Config{Budget: graph.Density(0.1), Seed: 1}))
	result := Must(train.Fit(t.Context(), net, Must(datasets.MNIST(t.Context())), train.Config{Epochs: 1, Seed: 1}))
	if result.Test.Accuracy < 0.92 {
		t.Errorf("the accuracy after one epoch is %v, want at least 0.92", result.Test.Accuracy)
	}
}

func TestLearnsARegression(t *testing.T) {
	rows, _ := Blobs(1, 300, 2, 3)
	var targets [][]float32
	for _, r := range rows {
		targets = append(targets, []float32{3*r[0] - r[1] + 0.5})
	}
	net := Must(models.MLP(models.Config{Inputs: 2, Outputs: 1, Loss: layers.SquaredError}))
	data := datasets.Data{Train: Must(datasets.FromTargets(rows, targets))}
	Must(train.Fit(t.Context(), net, data, train.Config{Epochs: 100, Optimizer: &train.SGD{Momentum: 0.8}}))
	Near(t, "line", slices.Concat(net.Params()[0].Values(), net.Params()[1].Values()), []float32{3, -1, 0.5}, 1e-3)
}

func TestThreadsChangeNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	OnEachKernel(t, func(t *testing.T) {
		for _, density := range []float64{0.35, 0.7, 1} {
			config := train.Config{Epochs: 2, BatchSize: 150, ClipNorm: 0.5, Threads: 1}
			want := fit(t, density, config)
			for _, config.Threads = range []int{2, 5} {
				if !bytes.Equal(fit(t, density, config), want) {
					t.Errorf("at density %v, %d threads give other weights than one", density, config.Threads)
				}
			}
			config.Seed++
			if bytes.Equal(fit(t, density, config), want) {
				t.Error("another seed gives the same weights")
			}
		}
	})
}

func optimizers() []train.Optimizer {
	return []train.Optimizer{&train.SGD{Momentum: 0.9, Nesterov: true}, &train.RMSProp{}, &train.Adam{}, &train.AdamW{}}
}

func TestResumingEqualsNeverStopping(t *testing.T) {
	for _, o := range optimizers() {
		config := train.Config{Epochs: 2, Optimizer: o, Checkpoint: filepath.Join(t.TempDir(), "checkpoint"), Resume: true}
		fit(t, 0.2, config)
		config.Epochs = 4
		if !bytes.Equal(fit(t, 0.2, config), fit(t, 0.2, train.Config{Epochs: 4, Optimizer: o})) {
			t.Errorf("%T: 2 + 2 epochs differ from 4", o)
		}
	}
}

func TestInterruptionAtEveryStep(t *testing.T) {
	config := func(callbacks ...train.Callback) train.Config {
		callbacks = append(callbacks, &train.EarlyStopping{Patience: 9})
		return train.Config{Epochs: 3, BatchSize: 100, Schedule: train.Cosine, Callbacks: callbacks}
	}
	whole, path := newNet(0.2), filepath.Join(t.TempDir(), "checkpoint")
	want := Must(train.Fit(t.Context(), whole, blobs(420), config()))
	for interruptions := 0; ; interruptions++ {
		ctx, cancel := context.WithCancel(t.Context())
		c := config(train.Func(func(event train.Event, _ *train.State) error {
			if event == train.AfterStep {
				cancel()
			}
			return nil
		}))
		c.Checkpoint, c.Resume = path, true
		net := newNet(0.2)
		got, err := train.Fit(ctx, net, blobs(420), c)
		cancel()
		if errors.Is(err, context.Canceled) {
			continue
		}
		OK(t, err)
		if interruptions != 12 || !bytes.Equal(Must(net.MarshalBinary()), Must(whole.MarshalBinary())) ||
			got.History[1].Train != want.History[1].Train {
			t.Errorf("after %d interruptions, want 12, the run must equal an unbroken one", interruptions)
		}
		return
	}
}

func TestCheckpointGuards(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checkpoint")
	fit(t, 0.2, train.Config{Epochs: 2, Checkpoint: path})
	try := func(net *layers.Network, samples int, c train.Config) error {
		c.Checkpoint = path
		return Err(train.Fit(t.Context(), net, blobs(samples), c))
	}
	Fails(t, try(newNet(0.2), 420, train.Config{}), "exists")
	Fails(t, try(newNet(0.2), 420, train.Config{Resume: true, Seed: 4}), "seed is 4, want 0")
	Fails(t, try(newNet(0.2), 420, train.Config{Resume: true, Epochs: 1}), "at least the 2")
	Fails(t, try(newNet(0.2), 420, train.Config{Resume: true, Optimizer: &train.SGD{}}), "optimizer is SGD")
	Fails(t, try(newNet(0.2), 421, train.Config{Resume: true}), "training set")
	Fails(t, try(Must(models.MLP(models.Config{Inputs: 70, Outputs: 5})), 420, train.Config{Resume: true}), "5 layers")
	OK(t, newNet(0.2).Save(path))
	Fails(t, try(newNet(0.2), 420, train.Config{Resume: true}), "without training state")
}

func TestShortLastBatchCountsCorrectly(t *testing.T) {
	// At rate zero the network stays as it is, so the epoch's mean is the set's score.
	net, data := Must(models.MLP(models.Config{Inputs: 70, Outputs: 5}, 9)), blobs(131)
	result := Must(train.Fit(t.Context(), net, data, train.Config{Epochs: 1, Validation: train.Off, Schedule: func(int, int) float64 { return 0 }}))
	got, want := result.History[0].Train, Must(net.Evaluate(t.Context(), data.Train))
	Near(t, "score", []float64{got.Loss, got.Accuracy}, []float64{want.Loss, want.Accuracy}, 1e-7)
}

func TestClippingAndFreezing(t *testing.T) {
	net := newNet(0.2)
	net.Params()[0].Frozen = true
	before := Must(layers.Unmarshal(Must(net.MarshalBinary()))).Params()
	config := train.Config{Epochs: 1, BatchSize: 50, ClipNorm: 0.01, Optimizer: &train.SGD{Rate: 2}}
	Must(train.Fit(t.Context(), net, blobs(50), config))
	var squares float64
	for i, p := range net.Params() {
		for k, v := range p.Values() {
			squares += math.Pow(float64(v-before[i].Values()[k]), 2)
		}
	}
	Near(t, "length of the step", []float64{math.Sqrt(squares)}, []float64{0.02}, 1e-6)
	Near(t, "frozen weights", net.Params()[0].Values(), before[0].Values(), 0)
}

func TestDivergenceKeepsTheLastGoodCheckpoint(t *testing.T) {
	// The last step of an epoch, and one in the middle.
	for _, badStep := range []int{8, 6} {
		path := filepath.Join(t.TempDir(), "checkpoint")
		result, err := train.Fit(
			t.Context(),
			newNet(0.2),
			blobs(420),
			train.Config{Epochs: 10, BatchSize: 128, Validation: 0.05, Optimizer: &train.Adam{},
				Checkpoint: path, Schedule: train.Constant, Callbacks: []train.Callback{
					train.Func(func(event train.Event, s *train.State) error {
						if event == train.AfterStep && s.Step == badStep {
							s.Net.Params()[0].Values()[0] = float32(math.NaN())
						}
						return nil
					}),
				}},
		)
		if !errors.Is(err, train.ErrDiverged) || len(result.History) != 1 {
			t.Fatalf("got %v after %d epochs, want divergence after 1", err, len(result.History))
		}
		want := fit(t, 0.2, train.Config{Epochs: 1, BatchSize: 128, Validation: 0.05, Optimizer: &train.Adam{}})
		if !bytes.Equal(Must(Must(layers.Load(path)).MarshalBinary()), want) {
			t.Error("the checkpoint is not that of epoch 1")
		}
	}
}

func TestEarlyStoppingKeepsTheBestEpoch(t *testing.T) {
	// With wrong validation labels, the validation loss rises as the network learns.
	data, net, stop := blobs(420), newNet(0.2), &train.EarlyStopping{Patience: 2}
	rows, labels := Blobs(3, 50, 70, 5)
	data.Validation = Must(datasets.FromLabels(rows, append(labels[1:], 0), 5))
	nudge := train.EachEpoch(func(train.Epoch) { net.Params()[0].Values()[0] += 0.01 }) // which was not validated
	result := Must(train.Fit(t.Context(), net, data, train.Config{Epochs: 50, Callbacks: []train.Callback{nudge, stop}}))
	best := slices.MinFunc(result.History, func(a, b train.Epoch) int { return int(math.Copysign(1, a.Validation.Loss-b.Validation.Loss)) })
	if stop.BestEpoch() != best.Number || len(result.History) != best.Number+2 ||
		Must(net.Evaluate(t.Context(), data.Validation)) != *best.Validation {
		t.Errorf("stopped after %d epochs with epoch %d, but epoch %d was best", len(result.History), stop.BestEpoch(), best.Number)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for cause, config := range map[string]train.Config{
		"epochs is -2":           {Epochs: -2},
		"validation share is 1":  {Validation: 1},
		"Adam's rate is NaN":     {Optimizer: &train.Adam{Rate: math.NaN()}},
		"Nesterov":               {Optimizer: &train.SGD{Nesterov: true}},
		"scheduled rate is -0.0": {Schedule: func(int, int) float64 { return -1 }},
		"panic: oh":              {Callbacks: []train.Callback{train.EachEpoch(func(train.Epoch) { panic("oh") })}},
		"needs a validation set": {Validation: train.Off, Callbacks: []train.Callback{&train.EarlyStopping{Patience: 1}}},
		"nowhere":                {Checkpoint: filepath.Join(t.TempDir(), "nowhere", "checkpoint")},
	} {
		Fails(t, Err(train.Fit(t.Context(), newNet(0.2), blobs(50), config)), cause)
	}
	Fails(t, Err(train.Fit(t.Context(), newNet(0.2), datasets.Data{}, train.Config{})), "training set", "no samples")
	Fails(t, Err(train.Fit(t.Context(), Must(models.MLP(models.Config{})), blobs(50), train.Config{})), "70 features", "784 inputs")
}

func TestSchedules(t *testing.T) {
	for name, c := range map[string]struct {
		schedule train.Schedule
		want     []float64
	}{
		"cosine": {train.Cosine, []float64{1, 0.8535534, 0.5, 0.1464466}},
		"drops":  {train.Drops(0.1, 0.5, 0.75), []float64{1, 1, 0.1, 0.01}},
		"warmup": {train.Warmup(2, train.Linear), []float64{0.5, 1, 1, 0.5}},
	} {
		Near(t, name, []float64{c.schedule(0, 4), c.schedule(1, 4), c.schedule(2, 4), c.schedule(3, 4)}, c.want, 1e-7)
	}
}

func TestANetworkIsNotTestedOnWhatItLearnedFrom(t *testing.T) {
	read := func(rows int, like *samples.Schema) datasets.Data {
		text := "x,y\n"
		for i := range rows {
			text += fmt.Sprint(i*i, ",", i%2, "\n")
		}
		return Must(datasets.ReadTable(t.Context(), Write(t, "a.csv", text), datasets.TableOptions{Like: like}))
	}
	data := read(100, nil)
	net, brief := Must(models.MLP(models.For(data))), train.Config{Epochs: 1}
	for range 2 {
		Must(train.Fit(t.Context(), net, data, brief))
	}
	Fails(t, Err(train.Fit(t.Context(), net, read(101, nil), brief)), "now holds out", "Like")
	Must(train.Fit(t.Context(), net, read(101, net.Schema()), brief))
}

func TestFramesBeyondABatchsLongestSequenceDoNotOverflow(t *testing.T) {
	lengths := append(slices.Repeat([]int{2}, 200), 9) // so that most batches leave seven frames unused
	rows, labels := Blobs(1, 409, 3, 2)
	for _, row := range rows {
		row[0] /= 1000 // which the model's scaling multiplies by as much
	}
	data := datasets.Data{Train: Must(Must(datasets.FromLabels(rows, labels, 2)).Sequences(lengths, samples.Cut{}))}
	Must(train.Fit(t.Context(), Must(models.LSTM(models.For(data), 4)), data, train.Config{Epochs: 2, BatchSize: 1, Validation: train.Off}))
}

func TestStopBeforeAStepLeavesTheWeights(t *testing.T) {
	net := newNet(0.1)
	before := slices.Clone(net.Params()[0].Values())
	stop := train.Func(func(event train.Event, s *train.State) error {
		if event == train.BeforeStep {
			s.Stop()
		}
		return nil
	})
	Must(train.Fit(t.Context(), net, blobs(100), train.Config{Callbacks: []train.Callback{stop}}))
	Near(t, "the weights", net.Params()[0].Values(), before, 0)
}
