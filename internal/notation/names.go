package notation

import (
	"slices"
	"strconv"
	"strings"
)

// A NameIndex finds the places of columns or categories by name.
type NameIndex map[string][]indexed

type indexed struct {
	name  string
	place int
}

func foldName(name string) string { return strings.ToLower(Unquote(name)) }

// IndexNames returns the index of some names.
func IndexNames(names []string) NameIndex {
	index := make(NameIndex, len(names))
	for place, name := range names {
		index[foldName(name)] = append(index[foldName(name)], indexed{name, place})
	}
	return index
}

// Find returns the places of a name or, failing that, of those that differ in letter case or quotes.
func (x NameIndex) Find(name string) []int {
	var exact, alike []int
	for _, entry := range x[foldName(name)] {
		if alike = append(alike, entry.place); entry.name == name {
			exact = append(exact, entry.place)
		}
	}
	if exact != nil {
		return exact
	}
	return alike
}

// NumberName returns the name of the category that a number stands for.
func NumberName(value float64) string { return strconv.FormatFloat(value+0, 'f', -1, 64) }

// FindName returns the place of a name or, failing that, of the only one that differs in case or quotes.
func FindName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	alike := func(other string) bool { return strings.EqualFold(Unquote(other), Unquote(name)) }
	if i := slices.IndexFunc(names, alike); !slices.ContainsFunc(names[i+1:], alike) {
		return i
	}
	return -1
}
