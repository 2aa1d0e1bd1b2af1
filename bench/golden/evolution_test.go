package golden

import (
	"math"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/evo/maze"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
)

func TestEvolution(t *testing.T) {
	t.Run("maze", func(t *testing.T) {
		check(t, "maze", func(t *testing.T, threads int) record {
			c := maze.Conditions()["severance"]
			c.Population, c.Threads = 12, threads
			return evolved(t, maze.Classic(), c)
		})
	})
	t.Run("controller", func(t *testing.T) {
		check(t, "controller", func(t *testing.T, threads int) record {
			method := es.OpenES{Sigma: 0.1, Rate: 0.03, WeightDecay: 5e-4}
			net := Must(evo.Controller{Neurons: 5, Cell: layers.Leaky, Seed: 1}.Network(tracking{}.Task()))
			return evolved(t, tracking{}, evo.Config{Method: method, Network: net, Population: 12, Threads: threads})
		})
	})
}

// evolved returns the fitness in each generation, and the values and some outputs of the best agent.
func evolved(t *testing.T, env evo.Environment, c evo.Config) record {
	c.Generations, c.Seed = steps, 1
	result, r := Must(evo.Evolve(t.Context(), env, c)), record{}
	for _, g := range result.History {
		r["best fitness"] = append(r["best fitness"], float32(g.Best.Fitness))
		r["mean fitness"] = append(r["mean fitness"], float32(g.Mean.Fitness))
	}
	best := result.Best
	for _, p := range best.Params() {
		r.put(p.Name(), p.Values())
	}
	length := best.Inputs()
	if best.TakesSequences() {
		length *= 10
	}
	rows := [][]float32{Normal(Rand(1), length), Normal(Rand(2), length)}
	r.put("predicted", slices.Concat(Must(best.Predict(rows))...))
	r.put("served", slices.Concat(Must(Must(best.Serve()).Predict(rows))...))
	return r
}

// tracking is an environment in which an agent steers a point after a sine wave. Its score is a smooth
// function of the weights, so rounding hardly changes it.
type tracking struct{}

func (tracking) Task() evo.Task {
	return evo.Task{
		Name: "tracking", Inputs: []string{"target", "position"}, Outputs: []string{"speed"},
		Steps: 15, Training: 3, Low: []float32{-1}, High: []float32{1},
	}
}

func (tracking) Episode(number int) evo.Episode { return &chase{phase: float64(number)} }

type chase struct{ phase, position, score float64 }

func (c *chase) Observe(inputs []float32) {
	inputs[0], inputs[1] = float32(math.Sin(c.phase)), float32(c.position)
}

func (c *chase) Act(outputs []float32) (done bool, err error) {
	c.phase += 0.3
	c.position += 0.5 * float64(outputs[0])
	c.score -= math.Pow(c.position-math.Sin(c.phase), 2)
	return false, nil
}

func (c *chase) Score() float64 { return c.score }
