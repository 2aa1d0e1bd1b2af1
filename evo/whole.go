package evo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// isAgent reports whether a network is what evolution makes: a recurrent layer alone, with clamped inputs.
func isAgent(net *layers.Network) bool {
	l, ok := net.Layers()[0].(*layers.Recurrent)
	return ok && len(net.Layers()) == 1 && l.Dynamics().Clamp
}

var errNoAgent = errors.New("the network was not evolved, and so has more than the edges of an agent: want an evolved one, or package pruning")

// A whole network lives in an environment with all its layers.
type whole struct {
	env  Environment
	task Task
	net  *layers.Network
}

func newWhole(env Environment, net *layers.Network) (*whole, error) {
	task, taskErr := taskOf(env)
	s, err := layers.NewSimulation(net)
	if err = errors.Join(taskErr, err); err != nil {
		return nil, err
	}
	outputs, err := s.Step(nil)
	if err == nil && (s.Inputs() != len(task.Inputs) || len(outputs) != len(task.Outputs)) {
		err = fmt.Errorf("the network has %d inputs and %d outputs, want the %d and %d of task %q",
			s.Inputs(), len(outputs), len(task.Inputs), len(task.Outputs), task.Name)
	}
	return &whole{env, task, net}, err
}

// play returns an episode's score, and the mean magnitude of the neurons' states in it.
func (w *whole) play(episode Episode) (score, activity float64, err error) {
	s, err := layers.NewSimulation(w.net)
	if err != nil {
		return 0, 0, err
	}
	inputs, steps := make([]float32, s.Inputs()), 0
	err = check.Safely(func() error {
		for done := false; !done && steps < w.task.Steps; steps++ {
			episode.Observe(inputs)
			outputs, err := s.Step(inputs)
			if err == nil {
				done, err = episode.Act(outputs)
			}
			rates, ratesErr := s.Rates()
			if err = cmp.Or(err, ratesErr); err != nil {
				return err
			}
			activity += lists.Sum(rates, func(r float32) float64 { return math.Abs(float64(r)) }) / float64(len(rates))
		}
		score = episode.Score()
		return nil
	})
	return score, activity / float64(max(steps, 1)), err
}

func (w *whole) outcome(ctx context.Context) (o Outcome, err error) {
	n := w.task.Training
	scores, activities := make([]float64, n+w.task.Validation), make([]float64, n+w.task.Validation)
	err = check.Safely(func() (err error) {
		for i := range scores {
			if scores[i], activities[i], err = w.play(w.env.Episode(i)); err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
		}
		o = Outcome{Fitness: w.task.fitness(scores[:n], activities[:n]), Training: stat.Mean(scores[:n], nil)}
		return nil
	})
	if o.Sparsity = 1 - w.net.Circuit().Size().Density(); w.task.Validation > 0 {
		o.Validation = stat.Mean(scores[n:], nil)
	}
	return o, err
}
