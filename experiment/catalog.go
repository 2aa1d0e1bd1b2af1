package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
	"github.com/coppice-ml/coppice/evo/maze"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// A Choice maps names to the functions that make their values from a spec.
type Choice[T any] map[string]func(Spec) (T, error)

// Names returns the names, sorted.
func (c Choice[T]) Names() []string { return slices.Sorted(maps.Keys(c)) }

// Add registers a value that has no settings and no state.
func (c Choice[T]) Add(name string, value T) { c[name] = fixed(value) }

func fixed[T any](value T) func(Spec) (T, error) { return func(Spec) (T, error) { return value, nil } }

func (c Choice[T]) make(flag, name string, s Spec) (value T, err error) {
	build, err := find(flag, name, c)
	if err != nil {
		return value, err
	}
	return build(s)
}

// find looks a flag's value up, in any letter case.
func find[T any](flag, name string, known map[string]T) (value T, err error) {
	names := slices.Sorted(maps.Keys(known))
	if i := slices.IndexFunc(names, func(k string) bool { return strings.EqualFold(k, name) }); i >= 0 {
		return known[names[i]], nil
	}
	return value, SpecError{fmt.Errorf("--%s is %q, want %s", flag, name, suggest.OneOf(name, names))}
}

// A Catalog holds what a [Spec] or an [EvoSpec] can name. Add to it to register a plug-in.
type Catalog struct {
	Initializers Choice[initializer.Initializer]
	Strategies   Choice[pruning.Strategy]
	Optimizers   Choice[train.Optimizer]
	Schedules    Choice[train.Schedule]

	Tasks map[string]evo.Environment
	// Conditions hold mutations, selection and their settings.
	Conditions map[string]evo.Config
}

// Builtin returns a new catalog of all that Coppice brings.
func Builtin() Catalog {
	tasks := map[string]evo.Environment{}
	for _, env := range []evo.Environment{maze.Classic(), maze.NoCompass(), maze.ThereAndBack(), cartpole.Environment{}} {
		tasks[env.Task().Name] = env
	}
	return Catalog{
		Initializers: initializers(), Strategies: strategies(), Optimizers: optimizers(), Schedules: schedules(),
		Tasks: tasks, Conditions: maze.Conditions(),
	}
}

func optimizers() Choice[train.Optimizer] {
	return Choice[train.Optimizer]{
		"adam": func(s Spec) (train.Optimizer, error) {
			return &train.Adam{Rate: s.Rate, Beta1: s.Momentum, WeightDecay: s.WeightDecay}, nil
		},
		"adamw": func(s Spec) (train.Optimizer, error) {
			return &train.AdamW{Rate: s.Rate, Beta1: s.Momentum, WeightDecay: s.WeightDecay}, nil
		},
		"rmsprop": func(s Spec) (train.Optimizer, error) {
			if s.Momentum != 0 {
				return nil, SpecError{errors.New("--momentum does not apply to rmsprop")}
			}
			return &train.RMSProp{Rate: s.Rate, WeightDecay: s.WeightDecay}, nil
		},
		"sgd": func(s Spec) (train.Optimizer, error) {
			return &train.SGD{Rate: s.Rate, Momentum: s.Momentum, WeightDecay: s.WeightDecay}, nil
		},
		"nesterov": func(s Spec) (train.Optimizer, error) {
			return &train.SGD{Rate: s.Rate, Momentum: cmp.Or(s.Momentum, 0.9), Nesterov: true, WeightDecay: s.WeightDecay}, nil
		},
	}
}

func schedules() Choice[train.Schedule] {
	c := Choice[train.Schedule]{}
	c.Add("constant", train.Constant)
	c.Add("cosine", train.Cosine)
	c.Add("linear", train.Linear)
	c.Add("drops", train.Drops(0.1, 0.5, 0.75))
	return c
}
