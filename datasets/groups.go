package datasets

import (
	"errors"
	"fmt"
	"maps"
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

// groups returns the columns that the user has declared ids. One that is only inferred may count the rows of each file
// anew, and series have their own rules.
func (o TableOptions) groups(sh *sheet) (names []string) {
	present := maps.Clone(o.Columns) // a file for an earlier model need not have them all
	maps.DeleteFunc(present, func(name string, kind column.Kind) bool {
		_, err := infer.Given(sh.Frame, column.Kinds{name: kind})
		return err != nil
	})
	given, _ := infer.Given(sh.Frame, present)
	for place, c := range sh.Columns {
		if given[place] == column.ID && sh.series == nil {
			names = append(names, c.Name)
		}
	}
	return names
}

// agreeWithGroups refuses an id that rows share, if an earlier model was not split by it. That may have learned from each.
func (o TableOptions) agreeWithGroups(like *samples.Schema, sh *sheet) error {
	for _, name := range o.groups(sh) {
		ids := sh.ids(name)
		if !o.Resumed && len(lists.Distinct(ids)) < len(ids) && notation.FindName(like.Groups, name) < 0 {
			return fmt.Errorf("--column makes %q an id that rows share, but the earlier model did not hold out whole ids, "+
				"so none is sure to be new to it: want a model that was trained with this id, or --ignore for the column", name)
		}
	}
	return nil
}

// withGroups gives the set of a sheet's rows their ids in the schema's groups. Only rows to score may do without.
func (r *reader) withGroups(set *Set) (*Set, error) {
	for _, name := range r.schema.Groups {
		ids := r.sheet.ids(name)
		switch row := slices.Index(ids, ""); {
		case row >= 0:
			place, _ := r.sheet.Find(name) // which it has the ids from
			return nil, r.sheet.CellError(row, place, errors.New("the cell is empty, want an id in each row"))
		case ids != nil:
			set = set.WithIDs(name, ids)
		case r.purpose == scoring:
			r.sheet.Note("there is no column %q, so a new row is taken to have a new id", name)
		default:
			return nil, fmt.Errorf("there is no column %q, want the ids by which the model holds rows out", name)
		}
	}
	return set, nil
}
