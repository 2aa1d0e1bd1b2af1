package bench

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// listSettings take a list as one value.
var listSettings = []string{"target", "ignore", "inputs", "outputs", "freeze"}

func names[S experiment.AnySpec]() []string {
	return lists.Map(experiment.Settings[S](), func(s experiment.Setting) string { return s.Name })
}

// combine returns the settings of each variant.
func (p *planner) combine(grids []Grid) (all []map[string]string, err error) {
	training, evolving := names[experiment.Spec](), names[experiment.EvoSpec]()
	p.order = slices.Concat(training, lists.Map(training, func(name string) string { return parentPrefix + name }), []string{"seeds"})
	for _, g := range grids {
		for key := range g {
			p.evolves = p.evolves || slices.Contains(evolving, key) && !slices.Contains(training, key)
		}
	}
	if p.evolves {
		p.order = slices.Concat(evolving, []string{"seeds"})
	}
	for _, g := range grids {
		for _, key := range slices.Sorted(maps.Keys(g)) {
			if !slices.Contains(p.order, key) {
				valid := slices.DeleteFunc(
					slices.Clone(p.order),
					func(k string) bool { return strings.HasPrefix(k, parentPrefix) != strings.HasPrefix(key, parentPrefix) },
				)
				return nil, invalid("there is no setting %q, want %s", key, suggest.OneOf(key, valid))
			}
		}
		combinations := []map[string]string{{}}
		for _, key := range p.order {
			values := g[key]
			if len(values) > 1 && slices.Contains(listSettings, strings.TrimPrefix(key, parentPrefix)) {
				values = []string{strings.Join(values, ",")}
			}
			combinations = cross(combinations, key, values)
			if len(all)+len(combinations) > maxRuns {
				return nil, invalid("the sweep has over %d variants, want fewer", maxRuns)
			}
		}
		all = append(all, combinations...)
	}
	if p.evolves {
		return all, nil
	}
	return all, dropUnused(all)
}

func cross(combinations []map[string]string, key string, values []string) (crossed []map[string]string) {
	if len(values) == 0 {
		return combinations
	}
	for _, c := range combinations {
		for _, v := range values {
			crossed = append(crossed, maps.Clone(c))
			if len(crossed) > maxRuns {
				return crossed
			}
			crossed[len(crossed)-1][key] = v
		}
	}
	return crossed
}

// dropUnused takes from each variant the settings that only others use, such as
// a strength from Glorot. A setting that none uses is a mistake.
func dropUnused(all []map[string]string) error {
	dropped, used := map[string]bool{}, map[string]bool{}
	for _, settings := range all {
		var spec experiment.Spec
		if err := apply(&spec, settings, ""); err != nil {
			return err
		}
		for key := range settings {
			if slices.Contains(spec.Unused(), key) || strings.HasPrefix(key, parentPrefix) && !spec.NeedsParent() {
				dropped[key] = true
				delete(settings, key)
			} else {
				used[key] = true
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(dropped)) {
		if !used[key] {
			return invalid("%s applies to none of the sweep's initializers and strategies", key)
		}
	}
	return nil
}

// apply sets a spec from the settings with a prefix.
func apply[S experiment.AnySpec](spec *S, settings map[string]string, prefix string) (err error) {
	for _, name := range names[S]() {
		if value, ok := settings[prefix+name]; ok {
			err = errors.Join(err, experiment.Set(spec, name, value))
		}
	}
	return err
}
