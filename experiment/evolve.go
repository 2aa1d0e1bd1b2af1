package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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
	Method             string  `json:"method"`
	Condition          string  `json:"condition"`
	TrainDistance      float64 `json:"train_distance"`
	ValidationDistance float64 `json:"validation_distance"`
	// ValidationEpisodes is 0 for a task without any. No validation score then counts.
	ValidationEpisodes int `json:"validation_episodes"`
	// The optima are 0 for a task that does not know them.
	TrainOptimum      float64 `json:"train_optimum,omitempty"`
	ValidationOptimum float64 `json:"validation_optimum,omitempty"`
	Fitness           float64 `json:"fitness"`
	Sparsity          float64 `json:"sparsity"`
	Edges             int     `json:"edges"`
	InhibitoryShare   float64 `json:"inhibitory_share"`
	// EvolvedValues counts the weights, biases and other values of the saved agent that evolution may change.
	EvolvedValues int `json:"evolved_values,omitempty"`
	// Start is how the model of the recipe's From did before it evolved.
	Start *evo.Outcome `json:"start,omitempty"`
	// BestGeneration is the one that the agent is from, or 0 for its start. After each of Restarts, a search began anew.
	BestGeneration int   `json:"best_generation"`
	Restarts       []int `json:"restarts,omitempty"`
	// These name the neurons that serve the task's inputs and outputs, in its order.
	InputNeurons  []string `json:"input_neurons,omitempty"`
	OutputNeurons []string `json:"output_neurons,omitempty"`
	// Essential is the agent without the edges that its fitness does not need.
	Essential      *evo.Outcome `json:"essential,omitempty"`
	EssentialEdges int          `json:"essential_edges,omitempty"`
	// Front has the agent with fewer and fewer edges. Smallest is the last of those whose validation score reaches the Goal.
	Front    []evo.Point `json:"front,omitempty"`
	Goal     *float64    `json:"goal,omitempty"`
	Smallest *evo.Point  `json:"smallest,omitempty"`

	Generations     int     `json:"generations"`
	MsPerGeneration float64 `json:"ms_per_generation"`
	Seconds         float64 `json:"seconds"`
	Kernel          string  `json:"kernel"`
	Dir             string  `json:"run_folder"`
	ModelFile       string  `json:"model_file"`
	Remarks
	Recipe EvoSpec `json:"recipe"`
}

// An evolution is a recipe that is ready to run.
type evolution struct {
	EvoSpec
	options Options
	notes   *notebook
	folder  *runs.Open
	env     evo.Environment
	config  evo.Config
	// savedSteps is the length of a resumed run's episodes, which the recipes of earlier releases do not have.
	savedSteps int
	// closeEnv is nil until there is an environment.
	closeEnv func()
}

func (e *evolution) prepare(ctx context.Context, c Catalog) (err error) {
	spec := e.EvoSpec
	spec.Steps = cmp.Or(spec.Steps, e.savedSteps)
	if e.env, e.closeEnv, err = c.environment(ctx, spec, e.notes); err != nil {
		return err
	}
	if task := e.env.Task(); task.Validation == 0 && e.has("goal") {
		return check.Usagef("--goal is a validation score, and task %q has no validation episodes", task.Name)
	}
	e.config, err = c.evoConfig(ctx, e.EvoSpec, e.env, e.notes)
	return err
}

func (e *evolution) close() {
	if e.closeEnv != nil {
		e.closeEnv()
	}
	if e.folder != nil {
		e.folder.Close()
	}
}

// goal returns the recipe's, the task's, or nil. Only validation can show that one is reached.
func (e *evolution) goal() *float64 {
	if e.has("goal") {
		return &e.Goal
	} else if e.env.Task().Validation == 0 {
		return nil
	}
	return e.env.Task().Goal
}

// Evolve runs a spec, and leaves the best agent, its analyses and pictures in the
// run folder. If it fails after the start, the result names that folder.
func (c Catalog) Evolve(ctx context.Context, spec EvoSpec, options Options) (EvoResult, error) {
	start, e := time.Now(), &evolution{options: options, notes: &notebook{show: options.OnNote}}
	prepare := e.begin
	if options.Resume {
		prepare = e.resume
	}
	defer e.close()
	if err := prepare(ctx, c, spec); err != nil {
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
	if e.EvoSpec = spec; e.From != "" {
		e.keepSteps(e.From)
	}
	if err := cmp.Or(e.Settings(c).Resolve(setting.RefuseUnused), e.options.CheckSpared(e.From)); err != nil {
		return err
	}
	e.Direct = e.Direct || e.namesInputs() && !e.has("direct") // a stored run without the setting has an encoder
	if err := e.prepare(ctx, c); err != nil {
		return err
	}
	r := runs.Record{Command: runs.Evolve, Notes: e.notes.lines, Files: e.files()}
	label := e.Method
	if e.isGenetic() {
		label = e.Condition
	}
	e.folder, err = e.options.Create(label, r, e.EvoSpec)
	return err
}

func (e *evolution) resume(ctx context.Context, c Catalog, asked EvoSpec) (err error) {
	if e.folder, err = e.options.Reopen(runs.Evolve, &e.EvoSpec); err != nil {
		return err
	}
	if e.Env != "" && asked.Env == "" {
		return check.Usagef("the run starts the command %q, and none is run from a file: want it given again with --env", e.Env)
	}
	if strings.Contains(e.Gym, ":") && asked.Gym == "" {
		return check.Usagef("the run imports the module of %q, and none is run from a file: want it given again with --gym", e.Gym)
	}
	if e.Env != "" && asked.Env != e.Env {
		e.notes.add("the environment was %q, and is now %q; the scores before and after may not compare", e.Env, asked.Env)
	}
	if err := e.Settings(c).Resolve(setting.KeepUnused); err != nil {
		return err
	}
	if err := checkResumed(asked.MethodSettings, e.MethodSettings, e.folder.Dir); err != nil {
		return err
	}
	asked.MethodSettings = ""
	if err := e.Settings(c).Extend(asked.Settings(c), e.folder.Dir); err != nil {
		return err
	}
	if e.Gym != "" {
		if e.savedSteps, err = evo.SavedSteps(e.folder.Path(runs.CheckpointFile)); err != nil {
			return err
		}
	}
	if err := e.prepare(ctx, c); err != nil {
		return err
	}
	return e.folder.Claim(e.files())
}

func (e *evolution) run(ctx context.Context) (EvoResult, error) {
	evolved, err := e.breed(ctx)
	o := evolved.Outcome
	r := EvoResult{
		Version: resultVersion, Task: cmp.Or(e.Task, e.env.Task().Name), Method: cmp.Or(e.Method, geneticMethod), Condition: e.Condition,
		Goal: e.goal(), Generations: len(evolved.History), Recipe: e.EvoSpec, ValidationEpisodes: e.env.Task().Validation,
		TrainDistance: o.Training, ValidationDistance: o.Validation, Fitness: o.Fitness, Sparsity: o.Sparsity,
		MsPerGeneration: evolved.PerGeneration.Seconds() * 1000, Kernel: kernel.Name(),
		Dir: e.folder.Dir, ModelFile: filepath.Join(e.folder.Dir, runs.ModelFile), Remarks: Remarks{Notes: e.notes.lines},
	}
	if err != nil {
		return r, err
	}
	if e.From != "" {
		r.Start = evolved.Start
	}
	if r.BestGeneration, r.Restarts = evolved.Generation, evolved.Restarts; r.Restarts != nil {
		e.notes.add("the search stalled, and began anew after generation %s; the saved agent is from generation %d",
			suggest.Some(lists.Map(r.Restarts, strconv.Itoa)), r.BestGeneration)
		r.Notes = e.notes.lines
	}
	r.Warnings = slices.Concat(e.judgeGain(evolved, r.Start), e.judgeBudget(evolved.Best))
	for _, name := range e.folder.Record.Files { // what a shorter run left is about another agent
		if e.folder.Record.Extending && name != runs.CheckpointFile && name != runs.ModelFile {
			err = errors.Join(err, files.Remove(e.folder.Path(name)))
		}
	}
	if err != nil {
		return r, err
	}
	err = study{e, evolved, &r}.write(ctx)
	return r, err
}

// judgeBudget warns if pruning has left more or fewer edges than were asked for.
func (e *evolution) judgeBudget(best *layers.Network) []string {
	p := e.config.Pruner
	if p == nil || p.Budget.IsZero() {
		return nil
	}
	return budgetWarnings(e.Prune, p, best)
}

// judgeGain compares the best agent with its start or, without one, with the first generation, on episodes that both have had.
func (e *evolution) judgeGain(evolved evo.Result, start *evo.Outcome) []string {
	if evolved.Generation == 0 {
		return []string{"evolution has ended below its start, so the agent is saved as it began: try " + e.remedy()}
	}
	if start != nil {
		before, after := start.Validation, evolved.Outcome.Validation
		if e.env.Task().Validation == 0 {
			before, after = start.Training, evolved.Outcome.Training
		}
		if after >= before {
			return nil
		}
		return []string{fmt.Sprintf("the agent scores %.4g, and the model that it started from %.4g: try %s", after, before, e.remedy())}
	}
	first := evolved.History[0]
	kind, before, after := "training", first.Mean.Training, evolved.Outcome.Training
	if e.Fresh {
		kind, before, after = "validation", first.Mean.Validation, evolved.Outcome.Validation
	}
	if len(evolved.History) == 1 || after > before || e.Fresh && !first.Validated {
		return nil
	}
	return []string{fmt.Sprintf("evolution has gained nothing: the first generation had a mean %s score of %.4g", kind, before)}
}

// remedy names what most likely has cost an agent its starting score.
func (e *evolution) remedy() string {
	switch {
	case e.prunes():
		return "a larger budget, or more --generations"
	case e.isGenetic():
		return "a smaller --mutation-rate"
	}
	return "a smaller --sigma"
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
