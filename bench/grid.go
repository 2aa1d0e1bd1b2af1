package bench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
)

func trainSettings() setting.List { return new(experiment.Spec).Settings(experiment.Catalog{}) }
func evoSettings() setting.List   { return new(experiment.EvoSpec).Settings(experiment.Catalog{}) }

// Settings returns those of training and of evolution, each name once.
func Settings() setting.List {
	training := trainSettings()
	return append(training, slices.DeleteFunc(evoSettings(), func(s *setting.Setting) bool { return training.Find(s.Name) != nil })...)
}

// isOfEvolution reports whether only an evolution takes a value for a key. Training's neurons are files, and evolution's a number.
func isOfEvolution(key, value string) bool {
	if _, err := strconv.Atoi(strings.TrimSpace(value)); key == "neurons" {
		return err == nil
	}
	return evoSettings().Find(key) != nil && trainSettings().Find(key) == nil
}

// declared returns the setting that a value is for, or else one that is neither a list nor a path.
func declared(key, value string) *setting.Setting {
	if isOfEvolution(key, value) {
		return evoSettings().Find(key)
	}
	return cmp.Or(Settings().Find(strings.TrimPrefix(key, parentPrefix)), new(setting.Setting))
}

// TakesCommas reports whether the commas in a text belong to one value of a setting, and do not separate variants.
func TakesCommas(key, text string) bool {
	first, _, _ := strings.Cut(text, ",")
	return declared(key, first).IsList
}

// leading are the settings that a label names first.
var leading = []string{"model", "data", "init"}

// combine returns the settings of each variant.
func (p *planner) combine(grids []Grid) (all []map[string]string, err error) {
	training, evolving := trainSettings().Names(), evoSettings().Names()
	training = slices.Concat(leading, slices.DeleteFunc(training, func(name string) bool { return slices.Contains(leading, name) }))
	p.order = slices.Concat(training, lists.Map(training, func(name string) string { return parentPrefix + name }), []string{"seeds"})
	for _, g := range grids {
		for key, values := range g {
			p.evolves = p.evolves || slices.ContainsFunc(values, func(value string) bool { return isOfEvolution(key, value) })
		}
	}
	if p.evolves {
		p.order = slices.Concat(evolving, []string{"seeds"})
	}
	keys := lists.Flat(grids, func(g Grid) []string { return slices.Sorted(maps.Keys(g)) })
	p.order = append(p.order, lists.Distinct(lists.Filter(keys, IsOfMethod))...)
	for _, g := range grids {
		if err := p.checkKeys(g); err != nil {
			return nil, err
		}
		combinations := []map[string]string{{}}
		for _, key := range p.order {
			values := g[key]
			if len(values) > 1 && TakesCommas(key, values[0]) {
				values = []string{strings.Join(values, ",")}
			}
			combinations = cross(combinations, key, values)
			if len(all)+len(combinations) > limit.Runs {
				return nil, check.Usagef("the sweep has over %d variants, want fewer", limit.Runs)
			}
		}
		all = append(all, combinations...)
	}
	return all, p.dropUnused(all)
}

func (p *planner) checkKeys(g Grid) error {
	for _, key := range slices.Sorted(maps.Keys(g)) {
		if !slices.Contains(p.order, key) {
			ofOtherRun := func(k string) bool { return strings.HasPrefix(k, parentPrefix) != strings.HasPrefix(key, parentPrefix) }
			return check.Usagef("there is no setting %q, want %s", key, suggest.OneOf(key, slices.DeleteFunc(slices.Clone(p.order), ofOtherRun)))
		}
	}
	return nil
}

func cross(combinations []map[string]string, key string, values []string) (crossed []map[string]string) {
	if len(values) == 0 {
		return combinations
	}
	for _, c := range combinations {
		for _, v := range values {
			crossed = append(crossed, maps.Clone(c))
			if len(crossed) > limit.Runs {
				return crossed
			}
			crossed[len(crossed)-1][key] = v
		}
	}
	return crossed
}

// dropUnused takes from each variant the settings that only others use, such as
// a strength from Glorot. A setting that none uses is a mistake.
func (p *planner) dropUnused(all []map[string]string) error {
	needs, used := map[string]string{}, map[string]bool{}
	for _, settings := range all {
		unused, err := p.unused(settings)
		if err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(Variant{Settings: settings}.Describe(p.order...), "default"), err)
		}
		for _, u := range unused {
			if _, given := settings[u.Name]; given {
				needs[u.Name] = u.Needs
				delete(settings, u.Name)
			}
		}
		for key := range settings {
			used[key] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(needs)) {
		if !used[key] {
			return check.Usagef("%s applies to none of the sweep's runs: it needs %s", key, needs[key])
		}
	}
	return nil
}

// unused returns the keys that do not apply to a variant.
func (p *planner) unused(settings map[string]string) ([]setting.Unused, error) {
	if p.evolves {
		id, err := p.identifyEvolution(settings)
		return id.Unused, err
	}
	id, parent, err := p.identifyTraining(settings)
	if parent == nil {
		parent = &experiment.Identity[experiment.Spec]{Unused: lists.Map(trainSettings().Names(), func(name string) setting.Unused {
			return setting.Unused{Name: name, Needs: "a ticket or an implantation without --from"}
		})}
	}
	for _, u := range parent.Unused {
		id.Unused = append(id.Unused, setting.Unused{Name: parentPrefix + u.Name, Needs: u.Needs})
	}
	return id.Unused, err
}

func (p *planner) identifyEvolution(settings map[string]string) (id experiment.Identity[experiment.EvoSpec], err error) {
	var spec experiment.EvoSpec
	if err := apply(spec.Settings(p.runner.Catalog), settings, ""); err != nil {
		return id, err
	}
	return p.runner.Catalog.IdentifyEvolution(p.ctx, spec, p.runner.options())
}

// identifyTraining returns the run of some settings and, if it needs one, that of its parent.
func (p *planner) identifyTraining(settings map[string]string) (id trainingID, parentID *trainingID, err error) {
	var spec experiment.Spec
	catalog := p.runner.Catalog
	if err := apply(spec.Settings(catalog), settings, ""); err != nil {
		return id, nil, err
	}
	if id, err = catalog.Identify(p.ctx, spec, p.runner.options()); err != nil || !spec.NeedsParent() {
		return id, nil, err
	}
	parent := spec.Parent()
	parent.KeepEpochs = parent.KeepEpochs || p.keepEpochs
	if slices.ContainsFunc(budgetKeys, func(key string) bool { return settings[parentPrefix+key] != "" }) {
		parent.Budget = experiment.Budget{}
	}
	if err := apply(parent.Settings(catalog), settings, parentPrefix); err != nil {
		return id, nil, err
	}
	parentID = new(trainingID)
	*parentID, err = catalog.Identify(p.ctx, parent, p.runner.options())
	return id, parentID, err
}

type trainingID = experiment.Identity[experiment.Spec]

// apply sets a spec from the settings with a prefix.
func apply(to setting.List, settings map[string]string, prefix string) (err error) {
	for _, s := range to {
		if value, ok := settings[prefix+s.Name]; ok {
			err = errors.Join(err, s.Set(value))
		}
	}
	own := to.Find(setting.MethodsFlag)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if name, has := strings.CutPrefix(key, prefix); has && IsOfMethod(key) && !strings.HasPrefix(name, parentPrefix) {
			err = errors.Join(err, own.Set(strings.TrimPrefix(own.String()+","+name+"="+settings[key], ",")))
		}
	}
	return err
}
