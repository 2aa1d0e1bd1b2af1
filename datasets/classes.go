package datasets

import (
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/notation"
)

// This file finds out whether a table has other classes than the model that is to learn on from it.

// withOwnClasses returns an earlier schema or, if a sheet has a class that it lacks, a copy with the sheet's target.
func (t *training) withOwnClasses(like *samples.Schema, sh *sheet) (*samples.Schema, error) {
	if !t.NewClasses || like.Targets[0].Categories == nil || like.Time.IsForecast() {
		return like, nil
	}
	own, o := *like, t.reading()
	if place, err := sh.Find(o.Target); err == nil && like.HasColumns() && !like.Unnamed && !isTarget(like, o.Target) {
		name := sh.Columns[place].Name
		if notation.FindName(samples.ColumnNames(like.Whole().Features), name) >= 0 {
			return like, nil // which takes that column for a feature, and so is refused
		}
		own.Targets, own.Others = []samples.Column{{Name: name}}, column.Kinds{like.Targets[0].Name: column.Ignored}
		maps.Copy(own.Others, like.Others)
		delete(own.Others, name)
	}
	trial := *sh // whose notes do not count
	trial.Frame = new(*sh.Frame)
	trial.Columns = slices.Clone(sh.Columns)
	r, err := placeFor(&own, &trial, learning, o)
	if err != nil {
		return nil, err
	}
	place := r.targetPlaces[0]
	if own.Targets[0].Categories != nil && r.knowsClasses() {
		return like, nil
	}
	d := &declaration{reader: r}
	if d.given, err = infer.Given(sh.Frame, t.Columns, place); err != nil {
		return nil, err
	}
	task := column.Kind("") // amounts are refused, unless the user says that they are classes
	if t.Kind == Classification {
		task = column.Category
	}
	target, err := d.declareTarget(place, task)
	if err != nil {
		return nil, infer.Locate(sh.Frame, place, err)
	}
	if target.Categories == nil {
		return like, nil
	}
	target.Name, own.Nameless = own.Targets[0].Name, false
	own.Targets = []samples.Column{target}
	return &own, nil
}

// knowsClasses reports whether the schema has each class in the sheet.
func (r *reader) knowsClasses() bool {
	values, _ := r.sheet.decode(r.spelledTarget(0), r.targetPlaces[0], true) // which is lenient
	return !slices.Contains(values, samples.Unknown)
}
