package tape

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/check"
)

// building guards Gorgonia's own global state, which building a graph changes.
var building sync.Mutex

// Compile returns a function that computes the nodes that build gives in a new graph, and no others.
func Compile(build func(g *gorgonia.ExprGraph) (gorgonia.Nodes, error), options ...gorgonia.VMOpt) (run func() error, err error) {
	building.Lock()
	defer building.Unlock()
	// Gorgonia takes two nodes of equal 32-bit hash for one. Ours hash their
	// addresses, so in that rare case a second graph will differ.
	for range 3 {
		g := gorgonia.NewGraph()
		roots, err := build(g)
		if err != nil {
			return nil, err
		}
		if g, err = held(g, roots); err != nil {
			return nil, err
		}
		hashes := map[uint32]bool{}
		for _, node := range g.AllNodes() {
			hashes[node.Hashcode()] = true
		}
		if len(hashes) == len(g.AllNodes()) {
			return newMachine(g, options...), nil
		}
	}
	return nil, errors.New("two nodes of the graph have the same hash; rename a layer")
}

// CompileIn is Compile for a graph that is there.
func CompileIn(g *gorgonia.ExprGraph, build func() (gorgonia.Nodes, error), options ...gorgonia.VMOpt) (run func() error, err error) {
	building.Lock()
	defer building.Unlock()
	roots, err := build()
	if err == nil {
		g, err = held(g, roots)
	}
	if err != nil {
		return nil, err
	}
	return newMachine(g, options...), nil
}

// newMachine returns a function that runs a graph once on Gorgonia's tape machine.
//
// The machine's RunAll locks its thread and hands the work to another, which
// costs two thread switches: as long as a whole step of a small network. Its Run
// method stays on the calling goroutine, but takes instructions that no method
// returns, so they are read by reflection.
func newMachine(g *gorgonia.ExprGraph, options ...gorgonia.VMOpt) func() error {
	machine := gorgonia.NewTapeMachine(g, options...)
	// Its finalizer is only for CUDA, and would keep it forever: its ops lead back to it, through the function below.
	runtime.SetFinalizer(machine, nil)
	run, ok := bindField(machine.Run, machine.Prog(), "instructions")
	if !ok { // another version of Gorgonia: slower, and as right
		run = machine.RunAll
	}
	return func() error {
		defer machine.Reset()
		return ownPart(check.Safely(run))
	}
}

// ownPart returns an error without the words that Gorgonia's machine puts before that of an op.
func ownPart(err error) error {
	for errors.Unwrap(err) != nil && strings.HasPrefix(err.Error(), "Failed to carry") {
		err = errors.Unwrap(err)
	}
	return err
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
