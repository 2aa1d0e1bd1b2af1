package experiment

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plots"
	"github.com/coppice-ml/coppice/train"
)

// Options are the settings of a run that do not change its result.
type Options struct {
	Folder
	Threads int
	Finder  datasets.Finder
	// OnGraph, if not nil, hears how the wiring file was read.
	OnGraph func(*graph.Graph, graphfile.Summary)
	// Watchers are callbacks that only look, such as a progress bar.
	Watchers []train.Callback
}

// A Result is the outcome of a run, and the content of its [ResultFile].
type Result struct {
	Version      int     `json:"version"`
	Model        string  `json:"model"`
	Data         string  `json:"data"`
	TestAccuracy float64 `json:"test_accuracy"`
	TestLoss     float64 `json:"test_loss"`
	graph.Size
	Epochs    int           `json:"epochs"`
	Seconds   float64       `json:"seconds"` // of this call, without earlier ones that it resumed
	Kernel    string        `json:"kernel"`
	Dir       string        `json:"run_folder"`
	ModelFile string        `json:"model_file"`
	History   []train.Epoch `json:"history"`
}

// Train runs a spec and leaves the model, the result and a learning curve in the
// run folder. If it fails after the start, the result names that folder, whose
// checkpoint can be resumed.
func (c Catalog) Train(ctx context.Context, spec Spec, options Options) (Result, error) {
	start := time.Now()
	spec, err := spec.normalized()
	if err = errors.Join(err, kernel.Check()); err != nil {
		return Result{}, invalid(err)
	}
	config, err := c.training(spec)
	if err != nil {
		return Result{}, err
	}
	data, err := options.Finder.Open(ctx, spec.Data)
	if err != nil {
		return Result{}, err
	}
	net, err := c.network(ctx, spec, data, options)
	if err != nil {
		return Result{}, err
	}
	folder, err := options.open("train", spec.Model, spec, "epochs")
	if err != nil {
		return Result{}, err
	}
	defer folder.close()

	config.Threads, config.Checkpoint, config.Resume = options.Threads, folder.path(CheckpointFile), options.Resume
	config.Callbacks = append(config.Callbacks, options.Watchers...)
	fitted, err := train.Fit(ctx, net, data, config)
	result := Result{
		Version: recordVersion, Model: net.Info.Model, Data: data.Name, Size: net.Circuit().Size(),
		Epochs: len(fitted.History), Kernel: kernel.Name(), Dir: folder.dir, History: fitted.History,
	}
	if result.Epochs > 0 { // also of a failed run, where it shows what went wrong
		err = errors.Join(err, plots.LearningCurve(folder.path(CurveFile), fitted.History))
	}
	if err == nil || errors.Is(err, context.Canceled) { // the run has taken on its new length
		err = errors.Join(err, folder.writeSpec("train", spec))
	}
	if err != nil {
		return result, err
	}
	result.TestAccuracy, result.TestLoss = fitted.Test.Accuracy, fitted.Test.Loss
	result.ModelFile, result.Seconds = folder.path(ModelFile), time.Since(start).Seconds()
	if err := net.Save(result.ModelFile); err != nil {
		return result, err
	}
	return result, files.ReplaceJSON(folder.path(ResultFile), result)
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
