// Package cartpole is the pole-balancing task of Barto, Sutton and Anderson 1983,
// and the example of an environment: it uses only what yours can.
package cartpole

import (
	"math"
	"math/rand/v2"

	"github.com/coppice-ml/coppice/evo"
)

// steps is the length of an episode in which the pole stays up, and so the best score.
const steps = 500

// Environment is the evo.Environment of a pole on a cart.
type Environment struct{}

// Task implements evo.Environment.
func (Environment) Task() evo.Task {
	return evo.Task{
		Name: "cart-pole", Steps: steps, Training: 10, Validation: 100, Endless: true, Goal: new(475.0),
		Inputs: []string{"position", "speed", "angle", "spin"}, Outputs: []string{"push left", "push right"},
	}
}

// Episode implements evo.Environment. The cart starts near the middle, almost at rest.
func (Environment) Episode(number int) evo.Episode {
	rng := rand.New(rand.NewPCG(uint64(number), 0))
	small := func() float64 { return 0.1*rng.Float64() - 0.05 }
	return &cart{position: small(), speed: small(), angle: small(), spin: small()}
}

type cart struct {
	position, speed, angle, spin float64
	steps                        int
}

func (c *cart) Observe(inputs []float32) {
	copy(inputs, []float32{float32(c.position), float32(c.speed), float32(c.angle), float32(c.spin)})
}

func (c *cart) Act(outputs []float32) (done bool, err error) {
	const gravity, poleMass, mass, halfLength, tick = 9.8, 0.1, 1.1, 0.5, 0.02
	force := 10.0
	if outputs[0] >= outputs[1] {
		force = -force
	}
	sin, cos := math.Sincos(c.angle)
	push := (force + poleMass*halfLength*c.spin*c.spin*sin) / mass
	twist := (gravity*sin - cos*push) / (halfLength * (4.0/3 - poleMass*cos*cos/mass))
	c.position, c.speed = c.position+tick*c.speed, c.speed+tick*(push-poleMass*halfLength*twist*cos/mass)
	c.angle, c.spin = c.angle+tick*c.spin, c.spin+tick*twist
	c.steps++
	return math.Abs(c.position) > 2.4 || math.Abs(c.angle) > 12*math.Pi/180, nil
}

func (c *cart) Score() float64 { return float64(c.steps) }
