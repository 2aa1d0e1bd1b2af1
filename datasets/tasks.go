package datasets

import (
	"errors"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
)

// A task generates sequences. It gives the same ones in every run.
type task struct {
	name    string
	classes []string // or nil for targets at each step
	trials  int      // to train on; a quarter as many are for the test
	trial   func(rng *rand.Rand) (inputs, targets [][]float32, label int)
}

var tasks = []task{
	{"delayed-match", []string{"different", "same"}, 4000, delayedMatch},
	{"evidence", []string{"left", "right"}, 4000, evidence},
	{"memory-capacity", nil, 400, memoryCapacity},
	{"narma-10", nil, 400, narma},
}

// IsTask reports whether one of the [Names] stands for generated sequences.
func IsTask(name string) bool {
	return slices.ContainsFunc(tasks, func(t task) bool { return t.name == name })
}

func (t task) generate() (Data, error) {
	train, err1 := t.set(t.trials, seed.Stream(0, t.name+" training"))
	test, err2 := t.set(t.trials/4, seed.Stream(0, t.name+" test"))
	return Data{Name: t.name, Train: train, Test: test}, errors.Join(err1, err2)
}

func (t task) set(trials int, rng *rand.Rand) (steps *Set, err error) {
	var inputs, targets [][]float32
	var labels, lengths []int
	for range trials {
		in, out, label := t.trial(rng)
		inputs, targets, lengths = append(inputs, in...), append(targets, out...), append(lengths, len(in))
		labels = append(labels, slices.Repeat([]int{label}, len(in))...)
	}
	if t.classes == nil {
		steps, err = FromTargets(inputs, targets)
	} else if steps, err = FromLabels(inputs, labels, len(t.classes)); err == nil {
		steps, err = steps.WithClasses(t.classes)
	}
	if err != nil {
		return nil, err
	}
	return steps.Sequences(lengths, samples.Cut{EveryStep: t.classes == nil})
}

func noise(rng *rand.Rand, steps, channels int, deviation float64) [][]float32 {
	return lists.Map(lists.Indices(steps), func(int) []float32 {
		return lists.Map(lists.Indices(channels), func(int) float32 { return float32(deviation * rng.NormFloat64()) })
	})
}

// delayedMatch shows one of two cues for 3 steps, and after 5 to 15 steps another. The trial ends 2 steps later.
func delayedMatch(rng *rand.Rand) (inputs, _ [][]float32, same int) {
	const cue, answer = 3, 2
	delay, first, same := 5+rng.IntN(11), rng.IntN(2), rng.IntN(2)
	inputs = noise(rng, 2*cue+delay+answer, 2, 0.1)
	for step := range cue {
		inputs[step][first]++
		inputs[cue+delay+step][first^same^1]++
	}
	return inputs, nil, same
}

// evidence gives two channels of unit noise for 20 to 40 steps, one of them with a mean of 0.1, 0.2, 0.4 or 0.8.
func evidence(rng *rand.Rand) (inputs, _ [][]float32, side int) {
	inputs, side = noise(rng, 20+rng.IntN(21), 2, 1), rng.IntN(2)
	lead := 0.1 * float32(int(1)<<rng.IntN(4))
	for _, step := range inputs {
		step[side] += lead
	}
	return inputs, nil, side
}

const taskSteps = 200

// memoryCapacity asks for the inputs of 1 to 30 steps ago, which are uniform in ±1 (Jaeger 2001).
func memoryCapacity(rng *rand.Rand) (inputs, targets [][]float32, _ int) {
	past := make([]float32, 30)
	for range taskSteps {
		u := 2*rng.Float32() - 1
		inputs, targets, past = append(inputs, []float32{u}), append(targets, past), append([]float32{u}, past[:len(past)-1]...)
	}
	return inputs, targets, 0
}

// narma asks for the next value of the tenth-order system of Atiya and Parlos 2000, whose input is uniform from 0 to 0.5.
// A trial in which the system runs away is drawn again.
func narma(rng *rand.Rand) (inputs, targets [][]float32, _ int) {
	const order = 10
	u, y := make([]float64, order-1), make([]float64, order)
	for range taskSteps {
		u = append(u, rng.Float64()/2)
		last := y[len(y)-1]
		next := 0.3*last + 0.05*last*floats.Sum(y[len(y)-order:]) + 1.5*u[len(u)-order]*u[len(u)-1] + 0.1
		if next > 2 {
			return narma(rng)
		}
		y, inputs, targets = append(y, next), append(inputs, []float32{float32(u[len(u)-1])}), append(targets, []float32{float32(next)})
	}
	return inputs, targets, 0
}
