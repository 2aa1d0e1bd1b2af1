package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// A declaration makes the schema of a training file, and a reader for it.
type declaration struct {
	*reader
	options TableOptions
	// given has the kinds that the user has named, by place.
	given   map[int]column.Kind
	neurons roster
}

// declare returns the reader of a file that no model knows yet. It has decoded the targets.
func declare(sh *sheet, o TableOptions) (*reader, error) {
	schema := &samples.Schema{
		Unnamed:    sh.Unnamed,
		FirstIndex: sh.firstIndex,
		Missing:    o.Missing,
		Scaling:    cmp.Or(o.Scaling, samples.AutoScaling),
	}
	d := &declaration{reader: newReader(schema, sh, holdingOut), options: o, neurons: rosterFor(sh, o.Neurons)}
	d.takesClassNumbers = o.Classes != nil
	for _, step := range []func() error{d.findTargets, d.findGiven, d.declareTargets, d.decodeTargets, d.declareFeatures, d.declareStimuli} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return d.reader, nil
}

func (d *declaration) findGiven() (err error) {
	if d.given, err = infer.Given(d.sheet.Frame, d.options.Columns, d.targetPlaces...); err != nil {
		return err
	}
	for _, name := range d.options.Ignore {
		place, err := d.sheet.Find(name)
		if err != nil {
			return err
		}
		if slices.Contains(d.targetPlaces, place) {
			return fmt.Errorf("column %q is named twice in --target and --ignore, want it once", name)
		}
		if kind, isGiven := d.options.Columns[name]; isGiven && kind != column.Ignored {
			return fmt.Errorf("--ignore names %q, and --column makes it a %s: want one of them", name, kind)
		}
		d.given[place] = column.Ignored
	}
	return nil
}

var targetName = regexp.MustCompile(`(?i)^(target|label|class|y)$`)

// findTargets takes those that the file sets apart, or the user has named, or else the usual ones.
func (d *declaration) findTargets() (err error) {
	sh := d.sheet
	if sh.targets > 0 {
		d.targetPlaces = lists.Indices(len(sh.Columns))[sh.features():]
		return nil
	}
	names := d.options.Targets
	if names == nil {
		if names, err = d.usualTargets(); err != nil {
			return err
		}
	}
	for _, name := range names {
		place, err := sh.Find(name)
		if err != nil {
			return err
		}
		if slices.Contains(d.targetPlaces, place) || sh.series.isID(place) && len(sh.series.idPlaces) == 1 {
			return fmt.Errorf("column %q is named twice in --target and --id, want it once", name)
		}
		d.targetPlaces = append(d.targetPlaces, place)
	}
	return nil
}

// usualTargets returns the column that is named like a target or, without one, those that are named after neurons.
func (d *declaration) usualTargets() ([]string, error) {
	name, err := d.usualTarget()
	if err == nil {
		d.sheet.Note("took column %q for the target", name)
		return []string{name}, nil
	}
	recorded, recordedErr := d.recordedColumns()
	if recorded == nil {
		return nil, cmp.Or(recordedErr, err)
	}
	return recorded, nil
}

func (d *declaration) usualTarget() (string, error) {
	const mostListed = 30
	sh, all := d.sheet, d.sheet.Names()
	switch usual := lists.Filter(all, targetName.MatchString); {
	case len(usual) == 1:
		return usual[0], nil
	case sh.endsInTarget:
		return all[len(all)-1], nil
	case sh.Matrix != nil && sh.Unnamed:
		return "", fmt.Errorf("the targets are not named: want --target with their file, or with a column from 1 to %d",
			len(all))
	}
	return "", fmt.Errorf("the column to predict is not named: choose it with --target from %.40q",
		all[max(0, len(all)-mostListed):])
}

func (d *declaration) declareTargets() error {
	task := map[Kind]column.Kind{Classification: column.Category, Regression: column.Number}[cmp.Or(d.options.Kind, d.sheet.kind)]
	if len(d.targetPlaces) > 1 && task == column.Category {
		return fmt.Errorf("there are %d targets, want one column of classes", len(d.targetPlaces))
	}
	neurons, err := d.targetNeurons()
	if err != nil {
		return err
	}
	if len(d.targetPlaces) > 1 || neurons != nil {
		task = column.Number
	}
	for k, place := range d.targetPlaces {
		target, err := d.declareTarget(place, task)
		if err != nil {
			return infer.Locate(d.sheet.Frame, place, err)
		}
		if neurons != nil {
			target.Neuron = neurons[k]
		}
		d.schema.Targets = append(d.schema.Targets, target)
	}
	return nil
}

// declareTarget returns the column at a place as classes or amounts. The task is the user's choice of those, or empty.
func (d *declaration) declareTarget(place int, task column.Kind) (target samples.Column, err error) {
	c, given := d.sheet.Columns[place], d.given[place]
	target.Name = c.Name
	kind := given.Base()
	switch {
	case given == column.Number && task == column.Category: // classes by their values
		given, kind = column.Merged, task
	case given == "" || kind == column.Number:
		kind, err = infer.Target(c, cmp.Or(given, task))
	case kind != column.Category || task == column.Number:
		err = fmt.Errorf("column %q is the target, and has the kind %s: want %s",
			c.Name, given, cmp.Or(task, "number or category"))
	}
	if err != nil || kind == column.Number {
		return target, err
	}
	target.Categories = infer.Categories(c, given)
	switch classes := len(target.Categories); {
	case classes == 0:
		return target, errNoTarget
	case classes > limit.Classes:
		return target, fmt.Errorf("target %q has %d classes, want at most %d", c.Name, classes, limit.Classes)
	case d.options.Classes != nil && (!d.options.NewClasses || d.hasOnlyListed(target)):
		target.Categories, err = d.alignClasses(target)
	case classes == 1:
		err = fmt.Errorf("target %q is %q in every row, want at least two classes", c.Name, target.Categories[0])
	}
	return target, err
}

func (d *declaration) hasOnlyListed(target samples.Column) bool {
	_, err := d.alignClasses(target)
	return err == nil
}

// alignClasses returns the classes that the user has listed, if the file has no others. A file may also number them.
func (d *declaration) alignClasses(target samples.Column) ([]string, error) {
	want := d.options.Classes
	index := notation.IndexNames(want)
	for _, name := range target.Categories {
		if len(index.Find(name)) == 1 {
			continue
		}
		if numbersClasses(want, target.Categories) {
			return want, nil
		}
		return nil, fmt.Errorf("target %q: %w",
			target.Name, samples.Column{Categories: want}.Refusal(name, samples.Unknown))
	}
	return want, nil
}

func (d *declaration) declareFeatures() error {
	sh, s := d.sheet, d.schema
	kinds, err := d.inferKinds()
	if err != nil {
		return err
	}
	for place := range sh.Columns {
		kind := kinds[place]
		if kind == column.Ignored && d.given[place] == "" && d.neurons.stimulated(sh.Columns[place].Name) != "" {
			kind = column.Number // an empty stimulus is one of zeros
		}
		switch {
		case slices.Contains(d.targetPlaces, place):
		case !d.isFeature(place, kind):
			d.leaveOut(place, kind)
		default:
			feature, err := d.declareFeature(place, kind)
			if err != nil {
				return err
			}
			s.Features, d.places = append(s.Features, feature), append(d.places, place)
		}
	}
	if sh.series != nil {
		if err := d.declareTime(kinds); err != nil {
			return err
		}
	}
	if s.Features == nil {
		return errors.New("there is no column besides the target, want at least one feature; " +
			"to forecast the target from its own past, give --window; in a recording, name the targets with --target, " +
			"and the other neurons are stimuli")
	}
	return d.checkNames()
}

// inferKinds returns the kind of each column. That of a target is Ignored.
func (d *declaration) inferKinds() ([]column.Kind, error) {
	sh, given := d.sheet, map[int]column.Kind{}
	for place := range sh.Columns {
		switch kind := d.given[place]; {
		case slices.Contains(d.targetPlaces, place):
			given[place] = column.Ignored
		case kind != "":
			given[place] = kind
		case sh.series.isID(place):
			given[place] = column.ID
		case sh.series != nil && sh.series.byLine:
			given[place] = column.Number
		}
	}
	if sh.series == nil {
		return infer.Kinds(sh.Frame, given, nil)
	}
	if err := sh.group(func(place int) column.Kind { return d.given[place] }); err != nil {
		return nil, err
	}
	return infer.Kinds(sh.Frame, given, sh.series.rows)
}

// isFeature reports whether a column of some kind becomes inputs. The id and the time of a series do not.
func (d *declaration) isFeature(place int, kind column.Kind) bool {
	if s := d.sheet.series; s != nil && (s.isID(place) || kind.Base() == column.Time) {
		return false
	}
	return kind != column.ID && kind != column.Ignored
}

func (d *declaration) leaveOut(place int, kind column.Kind) {
	name := d.sheet.Columns[place].Name
	if name == "" { // a spreadsheet's empty column
		return
	}
	if d.schema.Others == nil {
		d.schema.Others = column.Kinds{}
	}
	d.schema.Others[name] = kind
}

func (d *declaration) declareFeature(place int, kind column.Kind) (samples.Column, error) {
	c, given := d.sheet.Columns[place], d.given[place]
	feature := samples.Column{Name: c.Name}
	if kind.Base() == column.Time {
		feature.Time = kind
	}
	if kind.Base() != column.Category {
		feature.Dates = (feature.Time != "" || given != "") && infer.HasDates(c, kind)
		return feature, nil
	}
	feature.Categories = infer.Categories(c, given)
	if n := len(feature.Categories); n == 0 || n > limit.Categories {
		return feature, fmt.Errorf("column %q has %d different texts, want 1 to %d categories; --ignore leaves it out",
			c.Name, n, limit.Categories)
	}
	return feature, nil
}

// checkNames refuses columns that a later file could not be searched for.
func (d *declaration) checkNames() error {
	all := d.sheet.Names()
	count := make(map[string]int, len(all))
	for _, name := range all {
		count[name]++
	}
	for _, place := range slices.Concat(d.places, d.targetPlaces) {
		if name := all[place]; name == "" || count[name] > 1 {
			return fmt.Errorf("column %d is named %q, want a name that no other column has", place+1, name)
		}
	}
	return nil
}

// describeKinds returns a note for each kind of column that a training file has, targets aside.
func describeKinds(s *samples.Schema, sh *sheet) []string {
	kinds, names := s.Kinds(), map[column.Kind][]string{}
	for _, target := range s.Targets {
		delete(kinds, target.Name)
	}
	for _, c := range sh.Columns {
		kind := kinds[c.Name]
		names[kind] = append(names[kind], c.Name)
	}
	asTime := "read as numbers of days"
	if s.Time != nil {
		asTime = "no channel"
	}
	var notes []string
	for _, k := range []struct {
		kind column.Kind
		use  string
	}{
		{column.Number, ""}, {column.Category, ""},
		{column.Time, asTime}, {column.DayFirst, asTime}, {column.MonthFirst, asTime},
		{column.ID, "no feature"}, {column.Merged, "no feature"}, {column.Ignored, "as asked, or empty"},
	} {
		if names[k.kind] != nil {
			label := strings.TrimSuffix(fmt.Sprintf("%s (%s)", k.kind, k.use), " ()")
			notes = append(notes, fmt.Sprintf("kind %s: %s", label, suggest.Some(names[k.kind])))
		}
	}
	return notes
}
