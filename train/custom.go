package train

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/layers"
)

// Custom is the optimizer of a formula of your own. Like the others, it
// follows rewiring, takes a schedule and clipping, and resumes from a checkpoint.
type Custom struct {
	Rate float64 // 0.001 by default; in Fit, DefaultRate
	// Update changes the values of one parameter. It must keep all its state in moments.
	Update func(u Update)
	solver
}

// An Update is one parameter at one step.
type Update struct {
	Name string
	Role layers.Role
	// Values are to be changed in place. Grad is their gradient, after any clipping.
	Values, Grad []float32
	// Rate is that of this step, and Step its number, from 1.
	Rate float32
	Step int

	holder *layers.Param
	inFit  bool // which has a default rate of its own
}

// Moment returns a named number for each value, at first zero. It follows its edge, and is zero for a new one.
func (u Update) Moment(name string) []float32 { return u.holder.Slot(customMoment + name) }

func (o *Custom) rule() (rule, error) {
	if o.Update == nil {
		return rule{}, errors.New("the custom optimizer has no Update function")
	}
	return newRule(rule{name: "Custom", custom: o.Update, update: kernel.Update{Rate: o.Rate}}, 1e-3, DefaultRate)
}

// Step implements gorgonia.Solver.
func (o *Custom) Step(model []gorgonia.ValueGrad) error { return o.step(o, model) }
