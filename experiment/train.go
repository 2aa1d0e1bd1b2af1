package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plots"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// Options are the settings of a run that do not change its result.
type Options struct {
	Folder
	Threads int
	Finder  datasets.Finder
	// OnGraph, if not nil, hears how the wiring file was read.
	OnGraph func(*graph.Graph, graphfile.Summary)
	// OnTable, if not nil, hears how a table was read.
	OnTable func(datasets.Data)
	// Watchers are callbacks that only look, such as a progress bar.
	Watchers []train.Callback
	// OnGeneration, if not nil, hears of each generation of an evolution.
	OnGeneration func(evo.Generation)
	// OnEssential, if not nil, hears how the search for its essential edges goes.
	OnEssential func(tried, edges int)
	// Cache, if not nil, lets runs share their data.
	Cache *Cache
	// NoPictures leaves the run folder without any.
	NoPictures bool
}

// A Result is the outcome of a run, and the content of its [ResultFile].
type Result struct {
	Version int    `json:"version"`
	Model   string `json:"model"`
	Data    string `json:"data"`
	// TestAccuracy is nil for a regression, whose loss is the mean squared error in the targets' units.
	TestAccuracy *float64 `json:"test_accuracy"`
	TestLoss     float64  `json:"test_loss"`
	graph.Size
	// LargestWeakComponent is the share of the budgeted layers' neurons in it.
	LargestWeakComponent float64        `json:"largest_weak_component"`
	Disturbance          *train.Effects `json:"disturbance,omitempty"`

	Epochs    int           `json:"epochs"`
	Seconds   float64       `json:"seconds"` // of this call, without earlier ones that it resumed
	Kernel    string        `json:"kernel"`
	Dir       string        `json:"run_folder"`
	ModelFile string        `json:"model_file"`
	History   []train.Epoch `json:"history"`
}

// A training is a spec that is ready to run.
type training struct {
	spec   Spec
	data   datasets.Data
	net    *layers.Network
	config train.Config
}

func (c Catalog) prepare(ctx context.Context, spec Spec, options Options) (t training, err error) {
	if t.spec, err = spec.normalized(); err == nil {
		err = errors.Join(t.spec.checkUnused(), options.checkSpared(t.spec.From, t.spec.Start), kernel.Check())
	}
	if err != nil {
		return t, invalid(err)
	}
	if t.config, err = c.training(t.spec); err != nil {
		return t, err
	}
	if t.data, err = t.spec.loadData(ctx, options); err == nil && t.data.Schema != nil {
		t.config, err = c.training(t.spec.forTable(t.data.Train.Len()))
	}
	if err != nil {
		return t, err
	}
	var pruner *pruning.Pruner
	t.net, pruner, err = c.network(ctx, t.spec, t.data, options)
	if pruner != nil {
		t.config.Callbacks = slices.Insert(t.config.Callbacks, 0, train.Callback(pruner))
	}
	return t, err
}

// Train runs a spec and leaves the model, the result and a learning curve in the
// run folder. If it fails after the start, the result names that folder, whose
// checkpoint can be resumed.
func (c Catalog) Train(ctx context.Context, spec Spec, options Options) (Result, error) {
	start := time.Now()
	t, err := c.prepare(ctx, spec, options)
	if err != nil {
		return Result{}, err
	}
	folder, err := options.open("train", cmp.Or(t.spec.Model, "tuned"), t.spec, "epochs")
	if err != nil {
		return Result{}, err
	}
	defer folder.close()

	t.config.Threads, t.config.Checkpoint, t.config.Resume = options.Threads, folder.path(CheckpointFile), options.Resume
	t.config.Callbacks = slices.Concat(t.config.Callbacks, []train.Callback{t.keepEpochs(folder)}, options.Watchers)
	fitted, err := train.Fit(ctx, t.net, t.data, t.config)
	result := Result{
		Version: recordVersion, Model: t.net.Info.Model, Data: t.data.Name,
		Epochs: len(fitted.History), Kernel: kernel.Name(), Dir: folder.dir, History: fitted.History,
	}
	if result.Epochs > 0 && !options.NoPictures { // also of a failed run, where it shows what went wrong
		err = errors.Join(err, plots.LearningCurve(folder.path(CurveFile), fitted.History))
	}
	if err == nil || errors.Is(err, context.Canceled) { // the run has taken on its new length
		err = errors.Join(err, folder.writeSpec("train", t.spec))
	}
	if err != nil {
		return result, err
	}
	result.TestLoss, result.ModelFile = fitted.Test.Loss, folder.path(ModelFile)
	if t.data.Test.Classes() != nil {
		result.TestAccuracy = &fitted.Test.Accuracy
	}
	if err := t.finish(&result); err != nil {
		return result, err
	}
	result.Seconds = time.Since(start).Seconds()
	return result, files.ReplaceJSON(folder.path(ResultFile), result)
}

// keepEpochs returns the callback that saves what a ticket can be rewound to.
func (t training) keepEpochs(folder openFolder) train.Callback {
	return train.Func(func(event train.Event, s *train.State) error {
		if event == train.Start || event == train.AfterEpoch && t.spec.KeepEpochs {
			return s.Net.Save(folder.path(EpochFile(s.Epoch)))
		}
		return nil
	})
}

// finish measures the trained network and saves it.
func (t training) finish(r *Result) (err error) {
	for _, c := range t.config.Callbacks {
		if d, ok := c.(*train.Disturbance); ok {
			r.Disturbance = new(d.Effects())
		}
	}
	r.Size, r.LargestWeakComponent = t.net.Circuit().Size(), t.net.Circuit().LargestWeakShare()
	if t.spec.Compact {
		if t.net, err = t.net.Compact(); err != nil {
			return err
		}
		r.Size = t.net.Circuit().Size()
	}
	return t.net.Save(r.ModelFile)
}

// LoadModel loads a model file, a checkpoint, or the model in a run folder.
func LoadModel(path string) (*layers.Network, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		model := filepath.Join(path, ModelFile)
		if _, err := os.Stat(model); err != nil {
			return nil, fmt.Errorf("%s has no %s: finish the run with --resume, or name a file", path, ModelFile)
		}
		path = model
	}
	return layers.Load(path)
}
