package datasets

import (
	"strings"

	"github.com/coppice-ml/coppice/internal/table"
)

// A nameIndex finds the places of columns or categories by name.
type nameIndex map[string][]indexed

type indexed struct {
	name  string
	place int
}

func foldName(name string) string { return strings.ToLower(table.Unquote(name)) }

func indexNames(names []string) nameIndex {
	index := make(nameIndex, len(names))
	for place, name := range names {
		index[foldName(name)] = append(index[foldName(name)], indexed{name, place})
	}
	return index
}

// find returns the places of a name or, failing that, of those that differ in letter case or quotes.
func (x nameIndex) find(name string) []int {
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
