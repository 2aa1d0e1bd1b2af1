// Package column names what the columns of a table can hold.
//
// A reader infers the kind of each column, and stops where there are two sensible readings. [Kinds] settle those, as
// the flag --column does:
//
//	datasets.TableOptions{Columns: column.Kinds{"zip": column.Category, "patient": column.ID}}
package column

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/pattern"
)

// A Kind is what a column holds.
type Kind string

// The five kinds.
const (
	// Number is for amounts. Truth values are 1 and 0.
	Number Kind = "number"
	// Category is for names, each as it is spelled. Where it is declared, only an empty cell is missing: NA is a name.
	Category Kind = "category"
	// Time is for dates and times, which are numbers of days. In a series it orders the rows, and may be any number.
	Time Kind = "time"
	// ID is for what only tells rows, or groups of them, apart. It is no feature. A group stays in one part of a split.
	ID Kind = "id"
	// Ignored is for a column that is not read.
	Ignored Kind = "ignored"
)

// These kinds also say how the cells are written.
const (
	// Merged is Category where spellings such as "North" and "north", or "1.1" and "1.10", are one name.
	Merged Kind = "merged"
	// DayFirst is Time for dates such as 24/08/2024.
	DayFirst Kind = "day-first"
	// MonthFirst is Time for dates such as 08/24/2024.
	MonthFirst Kind = "month-first"
)

// Base returns which of the five kinds this is.
func (k Kind) Base() Kind {
	switch k {
	case Merged:
		return Category
	case DayFirst, MonthFirst:
		return Time
	}
	return k
}

// Kinds has the kinds of some columns, by name. Columns without a header go by their numbers, from 1.
type Kinds map[string]Kind

// Names returns those of the columns, sorted.
func (all Kinds) Names() []string { return slices.Sorted(maps.Keys(all)) }

// Check returns an error if any kind is unknown.
func (all Kinds) Check() error {
	known := []Kind{Number, Category, Time, ID, Ignored, Merged, DayFirst, MonthFirst}
	for _, name := range all.Names() {
		if !slices.Contains(known, all[name]) {
			return fmt.Errorf("--column gives %q the kind %q, want one of %v", name, all[name], known)
		}
	}
	return nil
}

// String lists the kinds as [Parse] reads them.
func (all Kinds) String() string {
	var entries []string
	for _, name := range all.Names() {
		entries = append(entries, name+"="+string(all[name]))
	}
	return strings.Join(entries, ",")
}

// entry matches the first of a list. A name may have commas and equals signs of its own.
var entry = &pattern.Lazy{Source: `(?s)^(.+?)=\s*([A-Za-z-]+)\s*(?:,|$)`}

// Parse reads a list such as "zip=category,patient=id".
func Parse(list string) (Kinds, error) {
	all := Kinds{}
	for list != "" {
		found := entry.Regexp().FindStringSubmatch(list)
		if found == nil {
			return nil, fmt.Errorf("--column is %q, want NAME=KIND, such as zip=category", list)
		}
		name, kind := strings.TrimSpace(found[1]), Kind(strings.ToLower(found[2]))
		if other, given := all[name]; given && other != kind {
			return nil, fmt.Errorf("--column gives %q the kinds %s and %s, want one", name, other, kind)
		}
		all[name] = kind
		list = list[len(found[0]):]
	}
	return all, all.Check()
}
