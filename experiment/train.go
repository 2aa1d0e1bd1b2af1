package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plots"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// A Folder says where a run is kept: in Dir, or else in a new folder under "runs". Resume continues
// the run that is there, and Overwrite replaces it once the new one has finished.
type Folder = runs.Folder

// Options are the settings of a run that do not change its result.
type Options struct {
	Folder
	Threads int
	Finder  datasets.Finder
	// OnNote, if not nil, hears of the recipe, and of what is chosen or left out in reading files.
	OnNote func(string)
	// Watchers are callbacks that only look, such as a progress bar.
	Watchers []train.Callback
	// OnGeneration, if not nil, hears of each generation of an evolution, and how many there are to be.
	OnGeneration func(g evo.Generation, of int)
	// OnEssential, if not nil, hears how the search for its essential edges, and for its front, goes.
	OnEssential func(tried, edges int)
	// Cache, if not nil, lets runs share their data.
	Cache *Cache
	// NoPictures leaves the run folder without any.
	NoPictures bool
}

// A Result is the outcome of a run, and the content of its result.json.
type Result struct {
	Version int    `json:"version"`
	Model   string `json:"model"`
	Data    string `json:"data"`
	// A regression has no TestAccuracy, and only target values have a TestRMSE, in their units.
	TestAccuracy *float64 `json:"test_accuracy"`
	TestRMSE     *float64 `json:"test_rmse,omitempty"`
	TestLoss     float64  `json:"test_loss"`
	// Classes have these too, as in an [evaluation.Report].
	TestBalancedAccuracy *float64 `json:"test_balanced_accuracy,omitempty"`
	TestAUC              *float64 `json:"test_auc,omitempty"`
	// A recording has these, as in an [evaluation.Report].
	TestCorrelation    *float64 `json:"test_correlation,omitempty"`
	HeldOutCorrelation *float64 `json:"held_out_correlation,omitempty"`
	// LastValue is what a forecast has to beat on the test set.
	LastValue *evaluation.Baseline `json:"last_value,omitempty"`
	// These are the same for the validation set, with the weights that are tested. A result of the first release lacks them.
	ValidationAccuracy         *float64 `json:"validation_accuracy,omitempty"`
	ValidationRMSE             *float64 `json:"validation_rmse,omitempty"`
	ValidationBalancedAccuracy *float64 `json:"validation_balanced_accuracy,omitempty"`
	ValidationAUC              *float64 `json:"validation_auc,omitempty"`
	// TestSamples and ValidationSamples count those that were scored. They are 0 in a result of the first release.
	TestSamples       int `json:"test_samples,omitempty"`
	ValidationSamples int `json:"validation_samples,omitempty"`
	// TestChecksum is that of the test samples' targets. Results with different ones are not to be compared.
	TestChecksum uint32 `json:"test_checksum,omitempty"`
	// CrossValidation has the figures of a recipe with folds.
	CrossValidation *evaluation.CrossValidation `json:"cross_validation,omitempty"`
	graph.Size
	// TrainedValues counts the weights, biases and other values that training may change.
	TrainedValues int `json:"trained_values,omitempty"`
	// LargestWeakComponent is the share of the budgeted layers' neurons in it.
	LargestWeakComponent float64        `json:"largest_weak_component"`
	Disturbance          *train.Effects `json:"disturbance,omitempty"`
	// Layers has the budgeted ones, before any compaction.
	Layers []LayerSize `json:"layers,omitempty"`

	Epochs    int     `json:"epochs"`
	Seconds   float64 `json:"seconds"` // of this call, without earlier ones that it resumed
	Kernel    string  `json:"kernel"`
	Dir       string  `json:"run_folder"`
	ModelFile string  `json:"model_file"`
	Remarks
	Recipe  Spec          `json:"recipe"`
	History []train.Epoch `json:"history"`
}

// A LayerSize counts the edges of one layer.
type LayerSize struct {
	Name     string `json:"name"`
	Edges    int    `json:"edges"`
	Possible int    `json:"possible_edges"`
}

// Remarks are what a result says besides its figures.
type Remarks struct {
	// Notes tell of what was chosen or left out.
	Notes []string `json:"notes,omitempty"`
	// Warnings say that the outcome is not what was asked for: it is at chance, misses its budget, or leaves neurons unfitted.
	Warnings []string `json:"warnings,omitempty"`
}

// resultVersion is that of result.json.
const resultVersion = 1

// files returns those that a run of the recipe writes, besides its record.
func (t training) files(pictures bool) []string {
	names := append(runs.TrainingFiles(t.Epochs, t.KeepEpochs, pictures), t.foldFiles()...)
	if pictures && t.facts.isRecording {
		names = append(names, FitFile)
	}
	return names
}

// A training is a recipe that is ready to run.
type training struct {
	*resolver
	folder *runs.Open
	net    *layers.Network
	config train.Config
}

// Train runs a spec and leaves the model, the result and a learning curve in the
// run folder. If it fails after the start, the result names that folder, whose
// checkpoint can be resumed.
func (c Catalog) Train(ctx context.Context, spec Spec, options Options) (Result, error) {
	start, prepare := time.Now(), c.beginTraining
	if options.Resume {
		prepare = c.resumeTraining
	}
	if err := kernel.Check(); err != nil {
		return Result{}, check.Usage(err)
	}
	t, err := prepare(ctx, spec, options)
	if t.folder != nil {
		defer t.folder.Close()
	}
	if err != nil {
		return Result{}, err
	}
	t.notes.say("recipe: %v", t.settings())
	result, err := t.run()
	if err != nil {
		hopeless := errors.Is(err, train.ErrDiverged) || errors.As(err, new(*graph.DisconnectedError))
		result.Dir, err = t.folder.Failed(err, hopeless || result.Epochs == 0 && !options.Resume)
		return result, err
	}
	result.Seconds = time.Since(start).Seconds()
	return result, t.folder.Finish(t.Spec, result)
}

func (c Catalog) beginTraining(ctx context.Context, spec Spec, options Options) (t training, err error) {
	t.resolver = c.newResolver(ctx, spec, options)
	if err := options.CheckSpared(spec.From, spec.Start, spec.Teacher); err != nil {
		return t, err
	}
	if err := t.settings().Resolve(setting.RefuseUnused); err != nil {
		return t, err
	}
	if t.config, err = t.tunedConfig(); err != nil {
		return t, err
	}
	if t.net, err = t.network(); err != nil {
		return t, err
	}
	if teacher := t.config.Teacher; teacher != nil {
		if err := train.CheckTeacher(*teacher, t.net, t.data); err != nil {
			return t, check.Usage(err)
		}
	}
	r := runs.Record{Command: runs.Train, Notes: t.notes.lines, Files: t.files(!options.NoPictures)}
	t.folder, err = options.Create(cmp.Or(t.Model, "tuned"), r, t.Spec)
	return t, err
}

// resumeTraining takes the network from the checkpoint, so the files that it was built from may be gone.
func (c Catalog) resumeTraining(ctx context.Context, asked Spec, options Options) (t training, err error) {
	var stored Spec
	if t.folder, err = options.Reopen(runs.Train, &stored); err != nil {
		return t, err
	}
	t.resolver = c.newResolver(ctx, stored, options)
	if path := t.folder.Path(runs.CheckpointFile); !files.Exists(path) {
		t.notes.say("%s has no checkpoint, so the run starts from its beginning", t.folder.Dir)
	} else if t.checkpoint, err = layers.Load(path); err != nil {
		return t, err
	}
	if err := t.settings().Resolve(setting.KeepUnused); err != nil {
		return t, err
	}
	if t.folder.Record.Version == 1 {
		if err := t.upgradeRate(t.folder.Work); err != nil {
			return t, err
		}
	}
	if err := t.extend(asked); err != nil {
		return t, err
	}
	if t.config, err = t.tunedConfig(); err != nil {
		return t, err
	}
	if t.net = t.checkpoint; t.net == nil {
		t.net, err = t.network()
	}
	t.notes.lines = t.folder.Record.Notes
	return t, err
}

func (t training) extend(asked Spec) error {
	patience := t.Patience
	if err := cmp.Or(t.moveToFlags(&asked), checkResumed(asked.MethodSettings, t.MethodSettings, t.folder.Dir)); err != nil {
		return err
	}
	asked.MethodSettings = ""
	if err := t.settings().Extend(asked.Settings(t.catalog), t.folder.Dir); err != nil {
		return err
	}
	if (patience == 0) != (t.Patience == 0) {
		return check.Usagef("--patience is %d, and the run began with %d: early stopping cannot be switched on or off on resuming",
			t.Patience, patience)
	}
	if err := t.checkKeptEpochs(); err != nil {
		return err
	}
	return t.folder.Claim(t.files(!t.options.NoPictures))
}

func (t training) run() (Result, error) {
	var validation *samples.Set
	watch := train.Func(func(_ train.Event, s *train.State) error {
		validation = s.Validation
		return nil
	})
	fitted, err := train.Fit(t.ctx, t.net, t.data, t.keeping(t.config, runs.CheckpointFile, train.Func(t.saveEpochs), watch))
	r := Result{
		Version: resultVersion, Model: t.net.Info.Model, Data: t.data.Name, Recipe: *t.Spec,
		Epochs: len(fitted.History), Kernel: kernel.Name(), Dir: t.folder.Dir, History: fitted.History,
	}
	if r.Epochs > 0 && !t.options.NoPictures { // also of a failed run, where it shows what went wrong
		err = errors.Join(err, plots.LearningCurve(t.folder.Path(runs.CurveFile), fitted.History))
	}
	if err == nil {
		r.CrossValidation, err = t.crossValidate()
	}
	if errors.Is(err, context.Canceled) && t.options.Resume { // the run has taken on its new length
		err = errors.Join(err, t.folder.GoOn(t.Spec))
	}
	if err != nil {
		return r, err
	}
	r.ModelFile = filepath.Join(t.folder.Dir, runs.ModelFile)
	if err := t.score(&r, validation); err != nil {
		return r, err
	}
	r.Size, r.LargestWeakComponent = t.net.Circuit().Size(), t.net.Circuit().LargestWeakShare()
	for _, l := range t.net.Circuit().Budgeted() {
		r.Layers = append(r.Layers, LayerSize{l.Name, l.Wiring.Len(), l.Wiring.Possible()})
	}
	r.TrainedValues, r.Warnings = trainedValues(t.net), append(fitted.Warnings, r.Warnings...)
	for _, note := range fitted.Notes {
		t.notes.add("%s", note)
	}
	for _, c := range t.config.Callbacks {
		if d, ok := c.(*train.Disturbance); ok {
			r.Disturbance = new(d.Effects())
		}
	}
	if r.Notes = t.notes.lines; t.Compact {
		var notes []string
		if t.net, notes, err = Compact(t.net); err != nil {
			return r, err
		}
		for _, note := range notes {
			t.notes.add("%s", note)
		}
		r.Size, r.Notes = t.net.Circuit().Size(), t.notes.lines
	}
	return r, t.net.Save(t.folder.Path(runs.ModelFile))
}

func trainedValues(net *layers.Network) int {
	return lists.Sum(lists.Filter(net.Params(), (*layers.Param).Trains), func(p *layers.Param) int { return len(p.Values()) })
}

// Compact returns a network without the neurons and columns that no longer matter, and notes on the columns.
func Compact(net *layers.Network) (compact *layers.Network, notes []string, err error) {
	if compact, err = net.CompactColumns(); err != nil || compact.Inputs() == net.Inputs() {
		return compact, nil, err
	}
	names := samples.ColumnNames(compact.Schema().Features)
	note := fmt.Sprintf("compaction kept %d of the %d columns: %s", len(names), len(net.Schema().Features), suggest.Some(names))
	return compact, []string{note}, nil
}

// keeping returns settings with a checkpoint in the run's folder, and with further callbacks.
// They mark a resumed run as going on before it takes a step.
func (t training) keeping(config train.Config, checkpoint string, further ...train.Callback) train.Config {
	marked := !t.options.Resume
	mark := train.Func(func(event train.Event, _ *train.State) error {
		if event != train.BeforeStep || marked {
			return nil
		}
		marked = true
		return t.folder.GoOn(t.Spec)
	})
	config.Threads, config.Checkpoint, config.Resume = t.options.Threads, t.folder.Path(checkpoint), t.options.Resume
	config.Callbacks = slices.Concat(config.Callbacks, []train.Callback{mark}, further, t.options.Watchers)
	return config
}

// saveEpochs is the callback that saves what a ticket can be rewound to.
func (t training) saveEpochs(event train.Event, s *train.State) error {
	if event == train.Start || event == train.AfterEpoch && t.KeepEpochs && s.Epoch <= limit.KeptEpochs {
		return s.Net.Save(t.folder.Path(runs.EpochFile(s.Epoch)))
	}
	return nil
}

// budgetWarnings is for an evolution, which prunes without train.Fit.
func budgetWarnings(strategy string, p *pruning.Pruner, net *layers.Network) []string {
	if err := p.CheckBudget(net); err != nil {
		return []string{fmt.Sprintf("--prune %s %v", strategy, err)}
	}
	return nil
}
