package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
)

// recipeOf returns the settings that a variant ran with, in order. A result of the first release has only those that were given.
func (r *report) recipeOf(v *variant) (names []string, values map[string]string) {
	values = map[string]string{}
	for _, s := range v.runs[0].recipe {
		value := v.Settings[s.Name] // which for a path is as the user wrote it
		if value == "" && s.Given() && s.Name != "seed" && s.Name != "from" {
			value = s.String()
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

// addRecipes shows every setting of every variant: first those that all share, and then the others.
func (r *report) addRecipes() {
	var names []string
	recipes := lists.Map(r.variants, func(v *variant) map[string]string {
		own, values := r.recipeOf(v)
		names = append(names, lists.Filter(own, func(name string) bool { return !slices.Contains(names, name) })...)
		return values
	})
	var common, differing []string
	for _, name := range names {
		if slices.ContainsFunc(recipes, func(other map[string]string) bool { return other[name] != recipes[0][name] }) {
			differing = append(differing, name)
		} else if value := recipes[0][name]; value != "" {
			common = append(common, name+" "+value)
		}
	}
	s := r.add("Recipes", "All variants have these settings: "+strings.Join(common, ", ")+".")
	if s.standsAlone = true; differing == nil {
		return
	}
	t := sheet{Header: append(differing, edges.title), Texts: len(differing)}
	for i, v := range r.variants {
		cells := lists.Map(differing, func(name string) string { return recipes[i][name] })
		t.Rows = append(t.Rows, row{Cells: append(cells, edges.show(v.summary(edges.name)))})
	}
	s.Tables = []sheet{t}
}
