package layers

import (
	"reflect"

	"gorgonia.org/gorgonia"
)

// compileTape returns a function that runs a graph once on Gorgonia's tape machine.
//
// The machine's RunAll locks its thread and hands the work to another, which
// costs two thread switches: as long as a whole step of a small network. Its Run
// method stays on the calling goroutine, but takes instructions that no method
// returns, so they are read by reflection.
func compileTape(g *gorgonia.ExprGraph) func() error {
	machine := gorgonia.NewTapeMachine(g)
	run, ok := bindField(machine.Run, machine.Prog(), "instructions")
	if !ok { // another version of Gorgonia: slower, and as right
		run = machine.RunAll
	}
	return func() error {
		defer machine.Reset()
		return run()
	}
}

// bindField returns a function that calls f with a field of the struct that
// owner points to, if it has such a field.
func bindField[T any](f func(T) error, owner any, name string) (bound func() error, ok bool) {
	field := reflect.ValueOf(owner).Elem().FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[T]() {
		return nil, false
	}
	argument := *(*T)(field.Addr().UnsafePointer())
	return func() error { return f(argument) }, true
}
