package train

import (
	"errors"
	"math"
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/tensors"
	"github.com/coppice-ml/coppice/layers"
)

// A foreignSolver is a gorgonia.Solver from another package, whose state is hidden.
type foreignSolver struct {
	gorgonia.Solver
	first     trace // before any step
	steps     int
	layout    []layout // at the last step
	restarted bool     // since then
}

// A layout is what a solver's own numbers for a parameter depend on.
type layout struct {
	param  *layers.Param
	wiring *graph.Wiring
}

func newForeignSolver(s gorgonia.Solver) *foreignSolver {
	return &foreignSolver{Solver: s, first: traceOf(s)}
}

// A paramNode is a parameter as a solver sees it.
type paramNode struct {
	Update
	value, grad *tensor.Dense
}

func (p paramNode) Name() string                  { return p.Update.Name }
func (p paramNode) Value() gorgonia.Value         { return p.value }
func (p paramNode) Grad() (gorgonia.Value, error) { return p.grad, nil }

// step lets the solver step, and scales the change that it makes.
func (f *foreignSolver) step(updates []Update, factor float32) error {
	now := lists.Map(updates, func(u Update) layout { return layout{u.holder, u.holder.Wiring()} })
	if f.steps > 0 && (f.restarted || !slices.Equal(now, f.layout)) && traceOf(f.Solver).numbers != f.first.numbers {
		return errors.New("it keeps numbers of its own for each weight, which cannot follow rewiring, freezing or a restart: " +
			"want one of package train, such as train.Adam, or your formula in train.Custom")
	}
	f.steps, f.layout, f.restarted = f.steps+1, now, false
	var nodes []gorgonia.ValueGrad
	var results [][]float32
	for _, u := range updates {
		u.Values = slices.Clone(u.Values)
		nodes, results = append(nodes, paramNode{u, tensors.Vector(u.Values), tensors.Vector(u.Grad)}), append(results, u.Values)
	}
	if err := f.Step(nodes); err != nil {
		return err
	}
	if f.steps == 1 && f.first.nonzero && traceOf(f.Solver).numbers != f.first.numbers && !isSaved(f.Solver) {
		return errors.New("it has numbers for each weight from an earlier run: want a new solver for each run")
	}
	for i, u := range updates {
		for k, v := range results[i] {
			u.Values[k] = v + (1-factor)*(u.Values[k]-v)
		}
	}
	return nil
}

func isSaved(o Optimizer) bool {
	_, ok := o.(stateful)
	return ok
}

// A trace has checksums of what can be reached from a value: of all of it, and of its lists of numbers.
type trace struct {
	all, numbers uint64
	nonzero      bool // some such list has a number that is not 0
}

func traceOf(value any) (t trace) {
	t.add(reflect.ValueOf(value), 1, false, map[uintptr]bool{})
	return t
}

// add goes through a value. The sums do not depend on the order of a map.
func (t *trace) add(v reflect.Value, place uint64, listed bool, seen map[uintptr]bool) {
	const spread = 0x9e3779b97f4a7c15 // an odd number that mixes bits
	var bits uint64
	switch kind := v.Kind(); {
	case v.CanFloat():
		bits = math.Float64bits(v.Float())
	case v.CanInt():
		bits = uint64(v.Int())
	case v.CanUint():
		bits = v.Uint()
	case kind == reflect.Bool && v.Bool():
		bits = 1
	case kind == reflect.Interface, kind == reflect.Pointer && !seen[v.Pointer()]:
		if kind == reflect.Pointer {
			seen[v.Pointer()] = true
		}
		t.add(v.Elem(), place, listed, seen)
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[tensor.Dtype]():
		for i := range v.NumField() {
			t.add(v.Field(i), place*spread+uint64(i), listed, seen)
		}
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			t.add(v.Index(i), place*spread+uint64(i), true, seen)
		}
	case kind == reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			t.add(entries.Value(), place*spread, true, seen)
		}
	}
	mixed := (bits ^ bits>>29) * (2*place + 1)
	if t.all += mixed; listed {
		t.numbers, t.nonzero = t.numbers+mixed, t.nonzero || bits != 0
	}
}
