package experiment

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
)

// TaskSettings returns the declarations of the fields that choose an environment.
func (s *EvoSpec) TaskSettings(c Catalog) setting.List {
	return (&evoResolver{EvoSpec: s, catalog: c}).taskSettings().Keeping(&s.zeros)
}

// TaskOf returns the environment that a model has evolved in, unless another is asked for. The run folder around the
// model tells it, or else the model itself. It reports false if the model is no agent.
func (c Catalog) TaskOf(modelPath string, net *layers.Network, asked EvoSpec) (s EvoSpec, isAgent bool, err error) {
	if asked.Task+asked.Gym+asked.Env != "" {
		asked.keepSteps(modelPath)
		return asked, true, nil
	}
	run, isFound := runAround(modelPath)
	if !isFound {
		if _, isKnown := c.Tasks[net.Info.Data]; !isKnown && net.Info.Stepwise {
			return s, true, check.Usagef("the model is an agent for %q, want that as --gym or --env, or a --task", net.Info.Data)
		} else if !isKnown {
			return s, false, nil
		}
		run.Task = net.Info.Data
	}
	if run.Env != "" || strings.Contains(run.Gym, ":") {
		return s, true, check.Usagef(
			"the run has started %q, and nothing is run from a file: want it given again with --env or --gym",
			run.Env+run.Gym,
		)
	}
	asked.Task, asked.Gym, asked.Steps = run.Task, run.Gym, cmp.Or(asked.Steps, run.Steps)
	return asked, true, nil
}

// runAround returns the recipe of the evolution that a model is, or lies in.
func runAround(modelPath string) (run EvoSpec, isFound bool) {
	isFound = runs.ReadRecipe(modelPath, runs.Evolve, &run) == nil || runs.ReadRecipe(filepath.Dir(modelPath), runs.Evolve, &run) == nil
	return run, isFound
}

// keepSteps gives an environment in another process the length of episodes that an agent has evolved with, unless it has one.
func (s *EvoSpec) keepSteps(modelPath string) {
	if run, isFound := runAround(modelPath); isFound && !s.inProcess() && s.Gym == run.Gym {
		s.Steps = cmp.Or(s.Steps, run.Steps)
	}
}

// AgentLesions has the outcome of [Catalog.LesionAgent]. A loss there is minus the mean score.
type AgentLesions struct {
	Task     string
	Episodes int
	Intact   layers.Score
	Lesions  []evaluation.Lesion
}

// LesionAgent tries lesions on the validation episodes of a spec's environment or, if it has none, on those of training.
func (c Catalog) LesionAgent(ctx context.Context, net *layers.Network, s EvoSpec, o evaluation.LesionOptions) (r AgentLesions, err error) {
	if err := s.TaskSettings(c).Resolve(setting.RefuseUnused); err != nil {
		return r, err
	}
	env, closeEnv, err := c.environment(ctx, s, new(notebook))
	if err != nil {
		return r, err
	}
	defer closeEnv()
	r.Task = env.Task().Name
	play := func(ctx context.Context, net *layers.Network) (layers.Score, []layers.Share, error) {
		subject, err := evo.NewSubject(env, net, net.Threads)
		if err != nil {
			return layers.Score{}, nil, err
		}
		scores, err := subject.Scores(ctx)
		r.Episodes = len(scores)
		shares := lists.Map(scores, func(score float64) layers.Share { return layers.Share{Loss: -score, Weight: 1} })
		return layers.Score{Loss: -stat.Mean(scores, nil)}, shares, err
	}
	r.Intact, r.Lesions, err = evaluation.LesionsBy(ctx, net, o, play)
	return r, err
}
