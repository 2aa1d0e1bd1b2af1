package datasets

import (
	"slices"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
)

// ids returns the cells of a column, spelled so that ids which may be the same are. It is nil if the sheet lacks the column.
func (r *reader) ids(name string) []string {
	place, err := r.sheet.Find(name)
	if err != nil {
		return nil
	}
	return lists.Map(lists.Indices(r.sheet.Rows), func(row int) string { return notation.Fold(r.sheet.Columns[place].Text(row)) })
}

// findGroups returns the id columns in which some id repeats, but for a program's row numbers. Series have their own rules.
func (r *reader) findGroups() []string {
	return lists.Filter(r.schema.Others.Names(), func(name string) bool {
		if r.schema.Others[name] != column.ID || r.sheet.series != nil || infer.IsIndexName(name) {
			return false
		}
		ids := slices.DeleteFunc(r.ids(name), func(id string) bool { return id == "" })
		return len(lists.Distinct(ids)) < len(ids)
	})
}

// withGroups gives the set of a sheet's rows their ids in the schema's groups.
func (r *reader) withGroups(set *Set) *Set {
	for _, name := range r.schema.Groups {
		if ids := r.ids(name); ids != nil {
			set = set.WithIDs(name, ids)
		} else {
			r.sheet.Note("there is no column %q, so a new row is taken to have a new id", name)
		}
	}
	return set
}
