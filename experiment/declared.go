package experiment

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/method"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/train"
)

// This file gives methods the settings that they declare for themselves.

// Define registers a method that asks for settings of its own, or has state. Each run makes a new one.
func (c Choice[T]) Define(name string, maker method.Maker[T]) {
	c[name] = reading(nil, func(s Spec) (T, error) { return maker(s.own), nil })
}

// assignments returns what a spec gives the settings of methods.
func (s Spec) assignments() []setting.Assignment {
	all, _ := setting.ParseAssignments(s.MethodSettings) // which its setting has checked
	return all
}

// settingsOf returns those of one method.
func (s Spec) settingsOf(name string) *method.Settings {
	given := map[string]string{}
	for _, a := range s.assignments() {
		if strings.EqualFold(a.Method, name) {
			given[a.Name] = a.Values[0]
		}
	}
	return method.New(strings.ToLower(name), given)
}

const teacherMethod = "teacher"

// askTeacher returns one that has its settings, and no network yet.
func askTeacher(s *method.Settings) train.Teacher {
	t := train.Teacher{}.Filled()
	t.Share = s.Float("share", t.Share, method.Between(0.001, 1), "the part of the loss that is for the teacher's answers")
	t.Temperature = s.Float("temperature", t.Temperature, method.Above(0), "what the logits of both networks are divided by in that part")
	return t
}

// askFloor returns that of a spec's strategy. It is asked for only where all layers compete.
func (s Spec) askFloor(own *method.Settings, strategy pruning.Strategy) float64 {
	t := pruning.TraitsOf(strategy)
	if t.OwnSpread || s.hasPattern() || cmp.Or(s.Spread, "global") != "global" {
		return train.Off
	}
	usual := pruning.DefaultFloor
	if t.NoFloor {
		usual = 0
	}
	const help = "each layer keeps at least this part of the edges that erdos-renyi would give it"
	return orOff(own.Float(floorSetting, usual, method.Share(), help))
}

const floorSetting = "floor"

// asked returns the settings that the methods of a recipe ask for, by the methods' names.
func (c Catalog) asked(s Spec) map[string]*method.Settings {
	all := map[string]*method.Settings{}
	of := func(name string) Spec {
		all[name] = cmp.Or(all[name], s.settingsOf(name))
		s.own = all[name]
		return s
	}
	c.Initializers.describe(s.Init, of(s.Init))
	c.Optimizers.describe(s.Optimizer, of(s.Optimizer))
	c.Schedules.describe(s.Schedule, of(s.Schedule))
	if s.prunes() {
		strategy, _ := c.strategies(s.Prune).describe(s.Prune, of(s.Prune)).value.(pruning.Strategy)
		s.askFloor(all[s.Prune], strategy)
	}
	if s.Teacher != "" {
		askTeacher(of(teacherMethod).own)
	}
	delete(all, "")
	return all
}

// settle returns the settings of a recipe's methods, with their defaults filled in.
func (c Catalog) settle(s Spec, unused setting.UnusedPolicy) (string, error) {
	asked, applying := c.asked(s), []setting.Assignment(nil)
	for _, a := range s.assignments() {
		isFloor := func(own method.Setting) bool { return own.Name == floorSetting }
		needs := ""
		if own := asked[a.Method]; own == nil {
			needs = "the method " + a.Method
		} else if a.Name == floorSetting && a.Method == s.Prune && !slices.ContainsFunc(own.Asked(), isFloor) {
			needs = "several layers that compete, as with --spread global"
		}
		if needs == "" {
			applying = append(applying, a)
		} else if err := unused(setting.Of(new(a.Values[0]), a.Key(), "").Only(needs, nil)); err != nil {
			return "", err
		}
	}
	s.MethodSettings = setting.JoinAssignments(applying)
	asked, applying = c.asked(s), nil
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if err := asked[name].Err(); err != nil {
			return "", check.Usagef("--set: %w", err)
		}
		for _, own := range asked[name].Asked() {
			applying = append(applying, setting.Assignment{Method: name, Name: own.Name, Values: []string{own.Value}})
		}
	}
	return setting.JoinAssignments(applying), nil
}

// moveToFlags takes those settings of the initializer and the strategy that have flags, as lottery.rounds has, for these.
func (r *resolver) moveToFlags(s *Spec) error {
	flags, others := s.Settings(Catalog{}), []setting.Assignment(nil)
	for _, a := range s.assignments() {
		_, ofInit := r.init.settings[a.Name]
		_, ofStrategy := r.strategy.settings[a.Name]
		if isFlag := ofInit && a.Method == r.Init || ofStrategy && a.Method == r.Prune; !isFlag {
			others = append(others, a)
			continue
		}
		flag := flags.Find(a.Name)
		if flag.Given() && !isSameValue(flag.String(), a.Values[0]) {
			return check.Usagef("--%s is %v and %s is %s, want one of them", a.Name, flag, a.Key(), a.Values[0])
		}
		if err := cmp.Or(flag.Set(a.Values[0]), setting.List{flag}.Check()); err != nil {
			return err
		}
	}
	s.MethodSettings = setting.JoinAssignments(others)
	return nil
}

func isSameValue(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return strings.EqualFold(a, b) || errA == nil && errB == nil && x == y
}

// checkResumed refuses a setting of a method that differs from the one in a stored recipe's list.
func checkResumed(asked, stored, dir string) error {
	given, err := setting.ParseAssignments(asked)
	had, _ := setting.ParseAssignments(stored) // which has been checked
	for _, a := range given {
		same := lists.Filter(had, func(other setting.Assignment) bool { return other.Key() == a.Key() })
		if same == nil {
			return check.Usagef("--set has %s, want none, as in the run in %s", a.Key(), dir)
		}
		if len(a.Values) > 1 || !isSameValue(a.Values[0], same[0].Values[0]) {
			return check.Usagef("%s is %s, want %s as in the run in %s", a.Key(), strings.Join(a.Values, ","), same[0].Values[0], dir)
		}
	}
	return check.Usage(err)
}

// MethodSettings returns those that the catalog's methods declare, by the methods' names.
func (c Catalog) MethodSettings() map[string][]method.Setting {
	specs := []Spec{{Teacher: teacherMethod}, {Prune: "2:4"}}
	for _, name := range c.Strategies.Names() {
		s := Spec{Prune: strings.ToLower(name)}
		if strategy, _ := c.Strategies.describe(name, s).value.(pruning.Strategy); pruning.TraitsOf(strategy).StartsSparse {
			s.Spread = "erdos-renyi"
		}
		specs = append(specs, s)
	}
	for _, name := range slices.Concat(c.Initializers.Names(), c.Optimizers.Names(), c.Schedules.Names()) {
		name = strings.ToLower(name)
		specs = append(specs, Spec{Init: name, Optimizer: name, Schedule: name})
	}
	all := map[string][]method.Setting{}
	for _, s := range specs {
		for name, own := range c.asked(s) {
			all[name] = append(all[name], own.Asked()...)
		}
	}
	maps.DeleteFunc(all, func(_ string, own []method.Setting) bool { return own == nil })
	return all
}
