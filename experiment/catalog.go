package experiment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/evo/maze"
	initializer "github.com/coppice-ml/coppice/init"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/method"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// A Choice maps names to the functions that make their values from a spec.
type Choice[T any] map[string]func(Spec) (T, error)

// Names returns the names, sorted.
func (c Choice[T]) Names() []string { return slices.Sorted(maps.Keys(c)) }

// Add registers a value that has no settings and no state. For any other, see [Choice.Define].
func (c Choice[T]) Add(name string, value T) {
	c[name] = reading(nil, func(Spec) (T, error) { return value, nil })
}

// Optimizer makes an entry for [Catalog.Optimizers] of a function of --rate, which is called for each run.
func Optimizer(defaultRate float64, build func(rate float64) train.Optimizer) func(Spec) (train.Optimizer, error) {
	return reading(methodDefaults{"rate": defaultRate}, func(s Spec) (train.Optimizer, error) {
		return build(s.Rate), nil
	})
}

// methodDefaults has the settings that a method reads, each with its default or nil.
type methodDefaults map[string]any

// reading declares the settings that a method's function reads. Any others are refused.
func reading[T any](settings methodDefaults, build func(Spec) (T, error)) func(Spec) (T, error) {
	return func(s Spec) (T, error) {
		if s.probe != nil {
			s.probe.settings, s.probe.readsAny = settings, false
		}
		return build(s)
	}
}

// A described method is what is known of an initializer, strategy or optimizer before its settings are.
type described struct {
	value    any
	settings methodDefaults
	readsAny bool // as a plug-in's own function may
}

// describe tries a method's function, to learn what it makes and what it reads.
func (c Choice[T]) describe(name string, s Spec) (m described) {
	build, err := find("", name, c)
	if err != nil {
		return m
	}
	m.readsAny, s.probe, s.From, s.own = true, &m, "", cmp.Or(s.own, s.settingsOf(name))
	_ = check.Safely(func() (err error) { // it may fail for want of its settings, and is made again with them
		m.value, err = build(s)
		return err
	})
	return m
}

// readBy makes a setting apply where one of some methods reads it, with that one's default.
func readBy(s *setting.Setting, help, needs string, methods ...*described) *setting.Setting {
	return s.Only(needs, func() bool {
		return slices.ContainsFunc(methods, func(m *described) bool { _, reads := m.settings[s.Name]; return reads || m.readsAny })
	}).Chosen(help, func() any {
		return cmp.Or(lists.Map(methods, func(m *described) any { return m.settings[s.Name] })...)
	})
}

func (c Choice[T]) make(flag, name string, s Spec) (value T, err error) {
	build, err := find(flag, name, c)
	if err != nil {
		return value, err
	}
	s.own = cmp.Or(s.own, s.settingsOf(name))
	return build(s)
}

// find looks a flag's value up, in any letter case.
func find[T any](flag, name string, known map[string]T) (value T, err error) {
	names := slices.Sorted(maps.Keys(known))
	if i := slices.IndexFunc(names, func(k string) bool { return strings.EqualFold(k, name) }); i >= 0 {
		return known[names[i]], nil
	}
	return value, check.Usagef("--%s is %q, want %s", flag, name, suggest.OneOf(name, names))
}

// A Catalog holds what a [Spec] or an [EvoSpec] can name. Add to it to register a plug-in.
type Catalog struct {
	Initializers Choice[initializer.Initializer]
	Strategies   Choice[pruning.Strategy]
	Optimizers   Choice[train.Optimizer]
	Schedules    Choice[train.Schedule]
	// Models has architectures of your own. Layers and losses are named by layers.Register and layers.RegisterLoss.
	Models map[string]models.Builder

	Tasks map[string]evo.Environment
	// Methods are evolution strategies. Their functions may read a recipe's Sigma and LearningRate; a flag that one ignores is refused.
	Methods map[string]func(EvoSpec) es.Method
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
		Models: map[string]models.Builder{}, Tasks: tasks, Methods: methods(), Conditions: maze.Conditions(),
	}
}

func (c Catalog) modelNames() []string {
	return slices.Concat(models.Names(), slices.Sorted(maps.Keys(c.Models)), []string{"mlp-256-64 and the like"})
}

func (c Catalog) findModel(name string) (models.Model, error) {
	if build, err := find("model", name, c.Models); err == nil {
		return models.Custom(name, build), nil
	}
	return models.Find(name)
}

// strategies returns the strategies, with a pattern such as 2:4 if that is the name.
func (c Catalog) strategies(name string) Choice[pruning.Strategy] {
	var p pruning.Pattern
	if _, err := fmt.Sscanf(name, "%d:%d", &p.N, &p.M); err != nil || name != fmt.Sprintf("%d:%d", p.N, p.M) {
		return c.Strategies
	}
	pattern := Choice[pruning.Strategy]{}
	pattern.Define(name, func(s *method.Settings) pruning.Strategy {
		return pruning.Pattern{N: p.N, M: p.M, When: pruning.Once(s, 0.5)}
	})
	return pattern
}

const sgdRate, usualMomentum = 0.05, 0.9

// orOff returns a recipe's number as the library takes it, where zero stands for a default.
func orOff(value float64) float64 { return cmp.Or(value, train.Off) }

func optimizers() Choice[train.Optimizer] {
	with := func(rate, momentum, decay float64) methodDefaults {
		return methodDefaults{"rate": rate, "momentum": momentum, "weight-decay": decay}
	}
	return Choice[train.Optimizer]{
		"adam": reading(with(train.DefaultRate, usualMomentum, 0), func(s Spec) (train.Optimizer, error) {
			return &train.Adam{Rate: s.Rate, Beta1: orOff(s.Momentum), WeightDecay: s.WeightDecay}, nil
		}),
		"adamw": reading(with(train.DefaultRate, usualMomentum, 0.01), func(s Spec) (train.Optimizer, error) {
			return &train.AdamW{Rate: s.Rate, Beta1: orOff(s.Momentum), WeightDecay: orOff(s.WeightDecay)}, nil
		}),
		"rmsprop": reading(methodDefaults{"rate": train.DefaultRate, "weight-decay": 0}, func(s Spec) (train.Optimizer, error) {
			return &train.RMSProp{Rate: s.Rate, WeightDecay: s.WeightDecay}, nil
		}),
		"sgd": reading(with(sgdRate, 0, 0), func(s Spec) (train.Optimizer, error) {
			return &train.SGD{Rate: s.Rate, Momentum: s.Momentum, WeightDecay: s.WeightDecay}, nil
		}),
		"nesterov": reading(with(sgdRate, usualMomentum, 0), func(s Spec) (train.Optimizer, error) {
			return &train.SGD{Rate: s.Rate, Momentum: s.Momentum, Nesterov: s.Momentum > 0, WeightDecay: s.WeightDecay}, nil
		}),
	}
}

func schedules() Choice[train.Schedule] {
	c := Choice[train.Schedule]{}
	c.Add("constant", train.Constant)
	c.Add("cooldown", train.Cooldown)
	c.Add("cosine", train.Cosine)
	c.Add("linear", train.Linear)
	c.Add("drops", train.Drops(0.1, 0.5, 0.75))
	return c
}
