package datasets

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
)

// ids returns the cells of a column, spelled so that ids which may be the same are. It is nil if the sheet lacks the column.
func (s *sheet) ids(name string) []string {
	place, err := s.Find(name)
	if err != nil {
		return nil
	}
	return lists.Map(lists.Indices(s.Rows), func(row int) string { return notation.Fold(s.Columns[place].Text(row)) })
}

// groups returns the id columns in which some id repeats, but for a program's row numbers. Series have their own rules.
func (s *sheet) groups(kinds column.Kinds) []string {
	return lists.Filter(kinds.Names(), func(name string) bool {
		if kinds[name] != column.ID || s.series != nil || infer.IsIndexName(name) {
			return false
		}
		ids := slices.DeleteFunc(s.ids(name), func(id string) bool { return id == "" })
		return len(lists.Distinct(ids)) < len(ids)
	})
}

// agreeWithGroups refuses an id that an earlier model was not split by. That model may have learned from each.
func (o TableOptions) agreeWithGroups(like *samples.Schema, sh *sheet) error {
	for _, name := range sh.groups(o.Columns) {
		if !o.Resumed && notation.FindName(like.Groups, name) < 0 {
			return fmt.Errorf("--column makes %q an id that rows share, but the earlier model did not hold out whole ids, "+
				"so none is sure to be new to it: want a model that was trained with this id, or --ignore for the column", name)
		}
	}
	return nil
}

// withGroups gives the set of a sheet's rows their ids in the schema's groups.
func (r *reader) withGroups(set *Set) *Set {
	for _, name := range r.schema.Groups {
		if ids := r.sheet.ids(name); ids != nil {
			set = set.WithIDs(name, ids)
		} else {
			r.sheet.Note("there is no column %q, so a new row is taken to have a new id", name)
		}
	}
	return set
}
