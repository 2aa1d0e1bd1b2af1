package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// An EvoResult is the outcome of an evolution, and the content of its result.json.
// The distances are the best agent's mean scores.
type EvoResult struct {
	Version            int     `json:"version"`
	Task               string  `json:"task"`
	Condition          string  `json:"condition"`
	TrainDistance      float64 `json:"train_distance"`
	ValidationDistance float64 `json:"validation_distance"`
	// The optima are 0 for a task that does not know them.
	TrainOptimum      float64 `json:"train_optimum,omitempty"`
	ValidationOptimum float64 `json:"validation_optimum,omitempty"`
	Fitness           float64 `json:"fitness"`
	Sparsity          float64 `json:"sparsity"`
	Edges             int     `json:"edges"`
	InhibitoryShare   float64 `json:"inhibitory_share"`
	// These name the neurons that serve the task's inputs and outputs, in its order.
	InputNeurons  []string `json:"input_neurons,omitempty"`
	OutputNeurons []string `json:"output_neurons,omitempty"`
	// Essential is the agent without the edges that its fitness does not need.
	Essential      *evo.Outcome `json:"essential,omitempty"`
	EssentialEdges int          `json:"essential_edges,omitempty"`

	Generations     int     `json:"generations"`
	MsPerGeneration float64 `json:"ms_per_generation"`
	Seconds         float64 `json:"seconds"`
	Kernel          string  `json:"kernel"`
	Dir             string  `json:"run_folder"`
	ModelFile       string  `json:"model_file"`
	Remarks
	Recipe EvoSpec `json:"recipe"`
}

// evolution returns the environment and the settings of a recipe.
func (c Catalog) evolution(ctx context.Context, s EvoSpec, notes *notebook) (evo.Environment, evo.Config, error) {
	env, err1 := find("task", s.Task, c.Tasks)
	config, err2 := find("condition", s.Condition, c.Conditions)
	if err := errors.Join(err1, err2); err != nil {
		return nil, config, err
	}
	config.Generations, config.Population, config.Neurons, config.Seed = s.Generations, s.Population, s.Neurons, s.Seed
	config.Rate, config.SparsityReward, config.Threshold = cmp.Or(s.Rate, evo.Off), s.SparsityReward, s.Threshold
	config.Sever, config.Reconnect = s.Sever, s.Reconnect
	if err := s.loadBody(ctx, &config.Body, notes); err != nil {
		return nil, config, err
	}
	return env, config, check.Usage(config.Check(env))
}

func (s EvoSpec) loadBody(ctx context.Context, b *evo.Body, notes *notebook) error {
	if s.From != "" {
		net, err := LoadModel(s.From)
		if err == nil {
			*b, err = evo.BodyOf(net)
		}
		if err != nil {
			return fmt.Errorf("--from: %w", err)
		}
		if others := lists.Filter(net.Layers(), func(l layers.Layer) bool { return layers.KindOf(l) != "recurrent" }); others != nil {
			notes.add("agents start from the model's recurrent layer alone, without %s", suggest.Some(lists.Map(others, layers.Layer.Name)))
		}
	} else if s.Graph != "" {
		g, err := notes.readGraph(ctx, s.Graph, s.Options)
		if err != nil {
			return err
		}
		b.Graph, g.Weights = g, nil // counts of synapses are no weights
	}
	inputs, err1 := selectNeurons(b.Graph, "inputs", s.Inputs)
	outputs, err2 := selectNeurons(b.Graph, "outputs", s.Outputs)
	if inputs != nil {
		b.Inputs = inputs
	}
	if outputs != nil {
		b.Outputs = outputs
	}
	return check.Usage(errors.Join(err1, err2))
}

// An evolution is a recipe that is ready to run.
type evolution struct {
	EvoSpec
	options Options
	notes   *notebook
	folder  *runs.Open
	env     evo.Environment
	config  evo.Config
}

// Evolve runs a spec, and leaves the best agent, its analyses and pictures in the
// run folder. If it fails after the start, the result names that folder.
func (c Catalog) Evolve(ctx context.Context, spec EvoSpec, options Options) (EvoResult, error) {
	start, e := time.Now(), &evolution{options: options, notes: &notebook{show: options.OnNote}}
	prepare := e.begin
	if options.Resume {
		prepare = e.resume
	}
	err := prepare(ctx, c, spec)
	if e.folder != nil {
		defer e.folder.Close()
	}
	if err != nil {
		return EvoResult{}, err
	}
	e.notes.say("recipe: %v", e.Settings(c))
	result, err := e.run(ctx)
	if err != nil {
		result.Dir, err = e.folder.Failed(err, result.Generations == 0 && !options.Resume || errors.Is(err, evo.ErrSaturated))
		return result, err
	}
	result.Seconds = time.Since(start).Seconds()
	return result, e.folder.Finish(e.EvoSpec, result)
}

func (e *evolution) begin(ctx context.Context, c Catalog, spec EvoSpec) (err error) {
	e.EvoSpec = spec
	if err := cmp.Or(e.Settings(c).Resolve(setting.RefuseUnused), e.options.CheckSpared(e.From)); err != nil {
		return err
	}
	if e.env, e.config, err = c.evolution(ctx, e.EvoSpec, e.notes); err != nil {
		return err
	}
	r := runs.Record{Command: runs.Evolve, Notes: e.notes.lines, Files: e.files()}
	e.folder, err = e.options.Create(e.Condition, r, e.EvoSpec)
	return err
}

func (e *evolution) resume(ctx context.Context, c Catalog, asked EvoSpec) (err error) {
	if e.folder, err = e.options.Reopen(runs.Evolve, &e.EvoSpec); err != nil {
		return err
	}
	if err := e.Settings(c).Resolve(setting.KeepUnused); err != nil {
		return err
	}
	if err := e.Settings(c).Extend(asked.Settings(c), e.folder.Dir); err != nil {
		return err
	}
	if e.env, e.config, err = c.evolution(ctx, e.EvoSpec, e.notes); err != nil {
		return err
	}
	return e.folder.Claim(e.files())
}

func (e *evolution) run(ctx context.Context) (EvoResult, error) {
	evolved, err := e.breed(ctx)
	o := evolved.Outcome
	r := EvoResult{
		Version: resultVersion, Task: e.Task, Condition: e.Condition, Generations: len(evolved.History), Recipe: e.EvoSpec,
		TrainDistance: o.Training, ValidationDistance: o.Validation, Fitness: o.Fitness, Sparsity: o.Sparsity,
		MsPerGeneration: evolved.PerGeneration.Seconds() * 1000, Kernel: kernel.Name(),
		Dir: e.folder.Dir, ModelFile: filepath.Join(e.folder.Dir, runs.ModelFile), Remarks: Remarks{Notes: e.notes.lines},
	}
	if err != nil {
		return r, err
	}
	if first := evolved.History[0]; r.Generations > 1 && o.Training <= first.Mean.Training {
		r.Warnings = []string{
			fmt.Sprintf("evolution has gained nothing: the first generation had a mean training score of %.1f", first.Mean.Training),
		}
	}
	for _, name := range e.folder.Record.Files { // what a shorter run left is about another agent
		if e.folder.Record.Extending && name != runs.CheckpointFile && name != runs.ModelFile {
			err = errors.Join(err, files.Remove(e.folder.Path(name)))
		}
	}
	if err != nil {
		return r, err
	}
	err = study{e.folder, e.env, evolved, &r}.write(ctx, !e.NoEssential, e.options)
	return r, err
}

// breed runs the generations. It marks a resumed run as going on before a checkpoint can show that.
func (e *evolution) breed(ctx context.Context) (evo.Result, error) {
	config, marked := e.config, !e.options.Resume
	var markErr error
	mark := func() {
		if !marked {
			marked, markErr = true, e.folder.GoOn(e.EvoSpec)
		}
	}
	config.Threads, config.Checkpoint, config.Resume = e.options.Threads, e.folder.Path(runs.CheckpointFile), e.options.Resume
	config.OnGeneration = func(g evo.Generation) {
		if mark(); e.options.OnGeneration != nil {
			e.options.OnGeneration(g, e.Generations)
		}
	}
	evolved, err := evo.Evolve(ctx, e.env, config)
	if errors.Is(err, context.Canceled) { // the run has taken on its new length
		mark()
	}
	return evolved, errors.Join(err, markErr)
}
