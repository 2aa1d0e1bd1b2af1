package evo

import (
	"fmt"
	"math"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// A workspace runs one tile of agents, one in each lane, through a group of episodes.
type workspace struct {
	*arena
	weights     []kernel.Lanes
	expressed   []float32
	state, next []Values
	activity    *Values
	rows        int // that are computed

	scores   [BatchEpisodes][BatchAgents]float64
	averages [BatchEpisodes][BatchAgents]float64 // of the activity
}

func (a *arena) newWorkspace() *workspace {
	n := len(a.body.Inputs) + len(a.bias)
	return &workspace{
		arena: a, weights: make([]kernel.Lanes, len(a.slots)), expressed: make([]float32, a.edges()+1),
		state: make([]Values, n), next: make([]Values, n), activity: new(Values), rows: a.computed(),
	}
}

// load takes in the agents' weights and, if asked to, notes their sparsity.
func (w *workspace) load(agents []Agent, trials []trial, note bool) {
	if len(agents) < kernel.Width {
		clear(w.weights)
	}
	for k := range agents {
		present, expressed, weights := agents[k].express(w.expressed), w.expressed, w.weights[:len(w.slots)]
		for i, e := range w.slots {
			weights[i][k%kernel.Width] = expressed[e]
		}
		if note {
			trials[k].sparsity = 1 - float64(present)/float64(w.body.Graph.Len()*w.computed())
		}
	}
}

// run fills in the trials' episodes from one up to another, counted from first.
func (w *workspace) run(trials []trial, first, from, to int) (err error) {
	clear(w.state)
	*w.activity = Values{}
	var numbers [BatchEpisodes]int
	for g := range numbers {
		numbers[g] = first + min(from+g, to-1)
	}
	if b, ok := w.env.(Batcher); ok {
		err = w.runBatch(b.Batch(numbers))
	} else {
		err = w.runEpisodes(numbers[:to-from], len(trials))
	}
	if err != nil {
		return err
	}
	for g := range to - from {
		for k := range trials {
			t := &trials[k] // not a copy, since another thread may be writing its sparsity
			t.scores[from+g], t.activities[from+g] = w.scores[g][k], w.averages[g][k]
			if sum := w.scores[g][k] + w.averages[g][k]; math.IsNaN(sum) || math.IsInf(sum, 0) {
				return fmt.Errorf("episode %d has the score %v and the activity %v, want finite scores and inputs",
					numbers[g], w.scores[g][k], w.averages[g][k])
			}
		}
	}
	return nil
}

func (w *workspace) inputs() []Values { return w.state[:len(w.body.Inputs)] }

// think takes one step of all agents, and returns their outputs.
func (w *workspace) think() []Values {
	computed := w.next[len(w.body.Inputs):]
	w.population.Step(computed, w.state, w.rows, w.weights, w.bias, w.act, w.activity)
	w.state, w.next = w.next, w.state
	return computed[:len(w.body.Outputs)]
}

// average notes an agent's mean activity, in which input neurons count as zero.
func (w *workspace) average(g, k, steps int) {
	w.averages[g][k] = float64(w.activity[g][k]) / float64(steps*w.body.Graph.Len())
}

func (w *workspace) runBatch(b Batch) error {
	for range w.task.Steps {
		b.Observe(w.inputs())
		if err := b.Act(w.think()); err != nil {
			return err
		}
	}
	b.Scores(&w.scores)
	for i := range BatchEpisodes * BatchAgents {
		w.average(i/BatchAgents, i%BatchAgents, w.task.Steps)
	}
	return nil
}

func (w *workspace) runEpisodes(numbers []int, agents int) error {
	type life struct {
		Episode
		g, k int
	}
	var alive []life
	for g, number := range numbers {
		for k := range agents {
			alive = append(alive, life{w.env.Episode(number), g, k})
		}
	}
	seen, chosen := make([]float32, len(w.body.Inputs)), make([]float32, len(w.body.Outputs))
	for step := 1; len(alive) > 0; step++ {
		for _, l := range alive {
			clear(seen)
			l.Observe(seen)
			if i := check.NonFinite(seen); i >= 0 {
				return fmt.Errorf("episode %d, step %d: the input %q is %v, want a finite number", numbers[l.g], step, w.task.Inputs[i], seen[i])
			}
			for i, v := range seen {
				w.state[i][l.g][l.k] = v
			}
		}
		outputs, left := w.think(), alive[:0]
		for _, l := range alive {
			for i := range chosen {
				chosen[i] = outputs[i][l.g][l.k]
			}
			done, err := l.Act(chosen)
			if err != nil {
				return fmt.Errorf("episode %d, step %d: %w", numbers[l.g], step, err)
			}
			if !done && step < w.task.Steps {
				left = append(left, l)
				continue
			}
			w.scores[l.g][l.k] = l.Score()
			w.average(l.g, l.k, step)
		}
		alive = left
	}
	return nil
}
