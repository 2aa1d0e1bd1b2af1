package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
)

// recipe returns the settings that a variant ran with, in order. A result of the first release has only those that were given.
func (v *variant) recipe() (names []string, values map[string]string) {
	values = map[string]string{}
	for _, s := range v.runs[0].recipe {
		value := v.Settings[s.Name] // which for a path is as the user wrote it
		if value == "" && s.Given() && s.Name != "seed" && s.Name != "from" {
			value = s.String()
		}
		if s.Name == setting.MethodsFlag {
			own, _ := setting.ParseAssignments(s.String()) // which the run has checked
			for _, a := range own {
				names, values[a.Key()] = append(names, a.Key()), a.Values[0]
			}
			continue
		}
		if names = append(names, s.Name); value != "false" {
			values[s.Name] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(v.Settings)) {
		if !slices.Contains(names, key) {
			names, values[key] = append(names, key), v.Settings[key]
		}
	}
	return names, values
}

// addParent adds to a recipe the settings in which the run that it starts from differs, and returns their names.
func (r *report) addParent(v *variant, recipe map[string]string) (names []string) {
	find := func(key string) int {
		return slices.IndexFunc(r.Plan.Runs, func(run bench.Run) bool { return run.Key == key })
	}
	i := find(r.Plan.Runs[find(v.runs[0].key)].Parent)
	if i < 0 {
		return nil
	}
	for k, s := range r.Plan.Runs[i].Train.Settings(experiment.Catalog{}) {
		if name := "parent." + s.Name; s.Given() && s.String() != v.runs[0].recipe[k].String() && recipe[name] == "" {
			names, recipe[name] = append(names, name), s.String()
		}
	}
	return names
}

// valuesOf returns the different ones that some recipes have for a setting.
func valuesOf(recipes []map[string]string, name string) []string {
	values := lists.Map(recipes, func(recipe map[string]string) string { return recipe[name] })
	return lists.Filter(lists.Distinct(values), func(value string) bool { return value != "" })
}

// addRecipes shows every setting of every variant: first those that all share, and then the others.
func (r *report) addRecipes() {
	var names []string
	recipes := lists.Map(r.variants, func(v *variant) map[string]string {
		own, values := v.recipe()
		own = append(own, r.addParent(v, values)...)
		names = append(names, lists.Filter(own, func(name string) bool { return !slices.Contains(names, name) })...)
		return values
	})
	var common, differing []string
	for _, name := range names {
		if values := valuesOf(recipes, name); bench.IsOfMethod(name) && len(values) == 1 { // its name says whose it is
			common = append(common, name+" "+values[0])
			continue
		}
		if slices.ContainsFunc(recipes, func(other map[string]string) bool { return other[name] != recipes[0][name] }) {
			differing = append(differing, name)
		} else if value := recipes[0][name]; value != "" {
			common = append(common, name+" "+value)
		}
	}
	s := r.add("Recipes", "All variants have these settings, where they apply: "+strings.Join(common, ", ")+".")
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "parent.") }) {
		s.Text += " The parent of a ticket or an implantation has its variant's settings, but for those that start with parent."
	}
	if s.standsAlone = true; differing == nil {
		return
	}
	sizes := r.present(edges, seconds)
	t := sheet{Header: append(differing, lists.Map(sizes, func(m measure) string { return m.title })...), Texts: len(differing)}
	for i, v := range r.variants {
		cells := lists.Map(differing, func(name string) string { return recipes[i][name] })
		t.Rows = append(t.Rows, row{Cells: append(cells, lists.Map(sizes, func(m measure) string { return m.show(v.summary(m.name)) })...)})
	}
	s.Tables = []sheet{t}
}
