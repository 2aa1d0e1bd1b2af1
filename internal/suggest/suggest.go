// Package suggest words the end of an error about an unknown name.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// OneOf lists the valid names, and points to the one nearest to a wrong name.
func OneOf(wrong string, valid []string) string {
	if len(valid) == 0 {
		return "none"
	}
	distance := func(name string) int {
		return levenshtein.ComputeDistance(strings.ToLower(wrong), strings.ToLower(name))
	}
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	list := strings.Join(valid[:min(len(valid), 60)], ", ")
	if len(valid) > 60 {
		list += ", …"
	}
	return fmt.Sprintf("one of %s; the nearest is %q", list, nearest)
}

// Some joins the first of some names, and counts the others.
func Some(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", Some(names[:most]), len(names)-most)
	}
	return strings.Join(names, ", ")
}
