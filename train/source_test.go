package train_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// A source has so many samples, which a function gives.
type source struct {
	len  int
	read func(numbers []int, random *rand.Rand) (*datasets.Set, error)
}

func (s source) Len() int { return s.len }

func (s source) Read(ctx context.Context, numbers []int, random *rand.Rand) (*datasets.Set, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s.read(numbers, random)
}

// noisy makes samples whose first feature is near their label, which is the parity of their number.
func noisy(numbers []int, random *rand.Rand) (*datasets.Set, error) {
	rows := lists.Map(numbers, func(n int) []float32 {
		return append([]float32{float32(n%2) + random.Float32()/2}, Normal(random, 9)...)
	})
	return datasets.FromLabels(rows, lists.Map(numbers, func(n int) int { return n % 2 }), 2)
}

func fitSource(ctx context.Context, s datasets.Source, c train.Config) (*layers.Network, train.Result, error) {
	data, err := datasets.FromSource(ctx, s)
	if err != nil {
		return nil, train.Result{}, err
	}
	config := models.For(data)
	config.ToBePruned = true
	net := Must(models.MLP(config, 16))
	result, err := train.Fit(ctx, net, data, c)
	return net, result, err
}

func TestASourceTrainsAsItsSamplesDoInMemory(t *testing.T) {
	const count, side = 5000, 4
	random, pixels := Rand(1), make([]byte, count*side*side)
	for i := range pixels {
		pixels[i] = byte(random.IntN(256))
	}
	imageOf := func(n int) []byte { return pixels[n*side*side:][:side*side] }
	labelOf := func(n int) int { return int(imageOf(n)[5] / 128) }
	var buffer []byte // which each call overwrites
	images := source{count, func(numbers []int, _ *rand.Rand) (*datasets.Set, error) {
		buffer = append(buffer[:0], lists.Flat(numbers, imageOf)...)
		return samples.FromImages(buffer, []int{side, side}, lists.Map(numbers, labelOf), 2)
	}}
	whole := Must(samples.FromImages(pixels, []int{side, side}, lists.Map(lists.Indices(count), labelOf), 2))
	var files [][]byte
	for _, data := range []datasets.Data{{Train: whole}, Must(datasets.FromSource(t.Context(), images))} {
		net := Must(models.MLP(models.For(data), 8))
		pruner := pruning.To(graph.Density(0.5), pruning.SNIP())
		Must(train.Fit(t.Context(), net, data, train.Config{
			Epochs: 2, Seed: 3, Augmentation: samples.Augmentation{Crop: 1, Flip: true}, Callbacks: []train.Callback{pruner},
		}))
		net.Info.Landmarks = nil // which a source lacks
		files = append(files, Must(net.MarshalBinary()))
	}
	if !bytes.Equal(files[0], files[1]) {
		t.Error("the source gives another model than the set")
	}
}

func TestARunOnMadeUpSamplesResumesExactly(t *testing.T) {
	config := func(checkpoint string, further ...train.Callback) train.Config {
		pruner := pruning.To(graph.Density(0.3), pruning.Gradual())
		return train.Config{Epochs: 3, Checkpoint: checkpoint, Resume: true, Callbacks: append(further, pruner)}
	}
	made, dir := source{6000, noisy}, t.TempDir()
	want, result, err := fitSource(t.Context(), made, config(filepath.Join(dir, "a")))
	OK(t, err)
	if last := result.History[2]; last.Train.Accuracy < 0.99 || last.Edges != 58 || result.Warnings != nil {
		t.Errorf("the run ends with %+v and %q, want it right, and 30%% of 192 edges", last, result.Warnings)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stop := train.Func(func(event train.Event, s *train.State) error {
		if event == train.BeforeStep && s.Step == 250 {
			cancel()
		}
		return nil
	})
	_, _, err = fitSource(ctx, made, config(filepath.Join(dir, "b"), stop))
	Fails(t, err, "interrupted after step 251")
	_, _, err = fitSource(t.Context(), source{6001, noisy}, config(filepath.Join(dir, "b")))
	Fails(t, err, "training set")
	got, _, err := fitSource(t.Context(), made, config(filepath.Join(dir, "b")))
	OK(t, err)
	if !bytes.Equal(Must(got.MarshalBinary()), Must(want.MarshalBinary())) {
		t.Error("the resumed run gives another model")
	}
}

func TestASourceNeverTrainsOnItsValidationSamples(t *testing.T) {
	const count = 200_000
	var batches, held []int
	numbered := source{count, func(numbers []int, _ *rand.Rand) (*datasets.Set, error) {
		if len(numbers) != 1 && len(numbers) < 4000 {
			batches = append(batches, numbers...)
		}
		rows := lists.Map(numbers, func(n int) []float32 { return []float32{float32(n), 0} })
		return datasets.FromTargets(rows, rows)
	}}
	note := train.Func(func(event train.Event, s *train.State) error {
		for i := 0; event == train.End && i < s.Validation.Len(); i++ {
			held = append(held, int(s.Validation.Sample(i)[0]))
		}
		return nil
	})
	net, _, err := fitSource(t.Context(), numbered, train.Config{Epochs: 1, BatchSize: 2000, Callbacks: []train.Callback{note}})
	OK(t, err)
	if all := slices.Sorted(slices.Values(append(batches, held...))); len(held) != 4096 || !slices.Equal(all, lists.Indices(count)) {
		t.Errorf("%d samples are trained on and %d held out, want each of %d once, and 4096 held out", len(batches), len(held), count)
	}
	if scaling, _ := net.FeatureScaling(); scaling.Deviation[1] == 0 {
		t.Error("a feature is ignored, although only the preview shows it to be constant")
	}
}

func TestAFaultOfASourceEndsTheRun(t *testing.T) {
	for want, fault := range map[string]func(numbers []int) (*datasets.Set, error){
		"disk is gone": func([]int) (*datasets.Set, error) { return nil, errors.New("the disk is gone") },
		"want a set":   func([]int) (*datasets.Set, error) { return nil, nil },
		"one for each": func(numbers []int) (*datasets.Set, error) { return noisy(numbers[1:], Rand(1)) },
		"out of range": func(numbers []int) (*datasets.Set, error) { return noisy(numbers[:1][:cap(numbers)+1], Rand(1)) },
		"the classes": func(numbers []int) (*datasets.Set, error) {
			return Must(noisy(numbers, Rand(1))).WithClasses([]string{"1", "0"})
		},
	} {
		calls := 0
		_, _, err := fitSource(t.Context(), source{6000, func(numbers []int, random *rand.Rand) (*datasets.Set, error) {
			if calls++; calls > 9 {
				return fault(numbers)
			}
			return noisy(numbers, random)
		}}, train.Config{Epochs: 1})
		Fails(t, err, "at step 6", want)
	}
}

func TestASourceMustKeepItsLength(t *testing.T) {
	s := &source{1000, noisy}
	_, _, err := fitSource(t.Context(), s, train.Config{Epochs: 2, Callbacks: []train.Callback{train.EachEpoch(func(train.Epoch) { s.len++ })}})
	Fails(t, err, "now has 1001 samples")
}

func TestSeveralInputsReachTheirOwnLayers(t *testing.T) {
	inputs := datasets.Inputs{{Name: "picture", Shape: []int{2, 2}}, {Name: "age", Shape: []int{1}}}
	rows := Must(inputs.Join(map[string][][]float32{"age": {{5}, {10}}, "picture": {{1, 2, 3, 4}, {6, 7, 8, 9}}}))
	Near(t, "the features", slices.Concat(rows...), []float32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, 0)
	if got := Must(layers.NewInput(inputs, "age")).From(); !slices.Equal(got, []int{4}) {
		t.Errorf("the age is at %v, want 4", got)
	}
	Fails(t, Err(layers.NewInput(inputs, "Age")), `want one named "Age"`)
	Fails(t, Err(inputs.Join(map[string][][]float32{"age": {{5}}})), `want ["picture" "age"]`)
	Fails(t, Err(inputs.Join(map[string][][]float32{"age": {{1, 2, 3, 4}}, "picture": {{5}}})), `row 0 of input "picture"`)
}
