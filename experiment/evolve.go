package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/graph/graphfile"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// An EvoSpec is everything that decides the result of an evolution. Its fields
// are the flags of coppice evolve, and a zero field takes the flag's default.
type EvoSpec struct {
	Task        string `json:"task,omitempty"`
	Condition   string `json:"condition,omitempty"`
	Generations int    `json:"generations,omitempty"`
	Population  int    `json:"population,omitempty"`
	Neurons     int    `json:"neurons,omitempty"`

	// These override the condition. Each may be evo.Off.
	Rate           float64 `json:"mutation-rate,omitempty"`
	Sever          float64 `json:"sever,omitempty"`
	Reconnect      float64 `json:"reconnect,omitempty"`
	SparsityReward float64 `json:"sparsity-reward,omitempty"`
	Threshold      bool    `json:"threshold-gene,omitempty"`

	// From is a model or a run to start from. Graph is a wiring file, which Options say how to read.
	From  string `json:"from,omitempty"`
	Graph string `json:"graph,omitempty"`
	graphfile.Options
	Inputs  string `json:"inputs,omitempty"`
	Outputs string `json:"outputs,omitempty"`
	// NoEssential skips the search for the essential edges.
	NoEssential bool   `json:"no-essential,omitempty"`
	Seed        uint64 `json:"seed"`
}

// An EvoResult is the outcome of an evolution, and the content of its [ResultFile].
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
}

// ReadEvoSpec returns the spec of the evolution in a folder.
func ReadEvoSpec(dir string) (s EvoSpec, err error) {
	err = readSpec(dir, "evolve", &s)
	return s, err
}

func (s EvoSpec) normalized() (EvoSpec, error) {
	s.Task, s.Condition = strings.ToLower(cmp.Or(s.Task, "maze")), strings.ToLower(cmp.Or(s.Condition, "severance"))
	s.Generations = cmp.Or(s.Generations, evo.DefaultGenerations)
	switch {
	case s.From != "" && s.Graph != "":
		return s, errors.New("both --from and --graph are given, want one of them")
	case s.Graph == "" && s.Options != (graphfile.Options{}):
		return s, errNoGraph
	case s.From+s.Graph != "" && s.Neurons != 0:
		return s, errors.New("--neurons does not apply with --from or --graph")
	}
	err := absolute(&s.From, &s.Graph)
	return s, err
}

// evolution returns the environment and the settings of a normalized spec.
func (c Catalog) evolution(ctx context.Context, s EvoSpec, options Options) (evo.Environment, evo.Config, error) {
	env, err1 := find("task", s.Task, c.Tasks)
	config, err2 := find("condition", s.Condition, c.Conditions)
	if err := errors.Join(err1, err2); err != nil {
		return nil, config, err
	}
	override := func(setting *float64, value float64) {
		*setting = cmp.Or(value, *setting)
		if value == evo.Off {
			*setting = 0
		}
	}
	override(&config.Sever, s.Sever)
	override(&config.Reconnect, s.Reconnect)
	override(&config.SparsityReward, s.SparsityReward)
	config.Rate, config.Threshold = cmp.Or(s.Rate, config.Rate), s.Threshold || config.Threshold
	config.Population, config.Neurons = cmp.Or(s.Population, config.Population), cmp.Or(s.Neurons, config.Neurons)
	config.Generations, config.Seed, config.Threads = s.Generations, s.Seed, options.Threads
	if err := s.loadBody(ctx, &config.Body, options); err != nil {
		return nil, config, err
	}
	return env, config, invalid(config.Check(env))
}

func (s EvoSpec) loadBody(ctx context.Context, b *evo.Body, options Options) error {
	if s.From != "" {
		net, err := LoadModel(s.From)
		if err == nil {
			*b, err = evo.BodyOf(net)
		}
		if err != nil {
			return fmt.Errorf("--from: %w", err)
		}
	} else if s.Graph != "" {
		g, err := options.readGraph(ctx, s.Graph, s.Options)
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
	return invalid(errors.Join(err1, err2))
}

// Evolve runs a spec, and leaves the best agent, its analyses and pictures in the
// run folder. If it fails after the start, the result names that folder.
func (c Catalog) Evolve(ctx context.Context, spec EvoSpec, options Options) (EvoResult, error) {
	start := time.Now()
	spec, err := spec.normalized()
	if err = cmp.Or(err, options.checkSpared(spec.From)); err != nil {
		return EvoResult{}, invalid(err)
	}
	env, config, err := c.evolution(ctx, spec, options)
	if err != nil {
		return EvoResult{}, err
	}
	folder, err := options.open("evolve", spec.Condition, spec, "generations", "no-essential")
	if err != nil {
		return EvoResult{}, err
	}
	defer folder.close()

	config.Checkpoint, config.Resume, config.OnGeneration = folder.path(CheckpointFile), options.Resume, options.OnGeneration
	evolved, err := evo.Evolve(ctx, env, config)
	o := evolved.Outcome
	r := EvoResult{
		Version: recordVersion, Task: spec.Task, Condition: spec.Condition, Generations: len(evolved.History),
		TrainDistance: o.Training, ValidationDistance: o.Validation, Fitness: o.Fitness, Sparsity: o.Sparsity,
		MsPerGeneration: evolved.PerGeneration.Seconds() * 1000, Kernel: kernel.Name(), Dir: folder.dir, ModelFile: folder.path(ModelFile),
	}
	if err == nil || errors.Is(err, context.Canceled) { // the run has taken on its new length
		err = errors.Join(err, folder.writeSpec("evolve", spec))
	}
	if err == nil && evolved.PerGeneration > 0 { // what a shorter run left is about another agent
		err = folder.remove(append([]string{ResultFile}, studyFiles...)...)
	}
	if err == nil {
		err = study{folder, env, evolved, &r}.write(ctx, !spec.NoEssential, options)
	}
	if err != nil {
		return r, err
	}
	r.Seconds = time.Since(start).Seconds()
	return r, files.ReplaceJSON(folder.path(ResultFile), r)
}
