package experiment

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/models"
)

// A Table is the flags that say what to learn from a user's table or folder of pictures.
type Table struct {
	Targets, Ignore string
	// Columns is a list such as "zip=category,patient=id", and Missing one of further marks for a gap.
	Columns, Missing           string
	Classification, Regression bool
	Test                       string
	TestShare                  float64
	PixelMax                   float64
	PictureSize                string
	// TestTarget is the file of the test rows' targets, where Targets names a file too.
	TestTarget string
	// Scaling names one of samples.ScalingRules.
	Scaling string
	// AcceptUnseen lets a table have gaps and categories that the earlier model never saw.
	AcceptUnseen bool
	// ID and Window make the rows steps in time.
	ID     string
	Window int
	// Forecast is as in datasets.SeriesOptions.
	Forecast int
	// Dialect is that of the table or, if the data is none, of the wiring file.
	Dialect datasets.Dialect
}

// isTable reports whether the spec's data is a file, as opposed to a name or a folder, and no text.
func (s Spec) isTable() bool { return s.isFile() && !s.Text }

func (s Spec) isFile() bool {
	info, err := os.Stat(s.Data)
	return err == nil && !info.IsDir() && !s.isNamed() && !datasets.IsIDX(s.Data)
}

func (s Spec) isNamed() bool    { return slices.Contains(datasets.Names(), strings.ToLower(s.Data)) }
func (s Spec) isPictures() bool { return !s.isNamed() && datasets.IsPictureFolder(s.Data) }

// isOwn reports whether the data is a table or pictures, which are split as they are read.
func (s Spec) isOwn() bool { return s.isTable() || s.isPictures() }

// pictureSize returns the height and width that --picture-size gives, or zeros.
func (s Spec) pictureSize() (size [2]int, err error) {
	if s.PictureSize == "" {
		return size, nil
	}
	width, height, hasBoth := strings.Cut(strings.ToLower(s.PictureSize), "x")
	if !hasBoth {
		height = width
	}
	size[0], _ = strconv.Atoi(height)
	if size[1], _ = strconv.Atoi(width); min(size[0], size[1]) < 1 {
		return size, fmt.Errorf("--picture-size is %q, want a side such as 32, or a width and a height such as 48x32", s.PictureSize)
	}
	return size, nil
}

// locateData makes --data a name in lower case, or an absolute path.
func (s *Spec) locateData() (err error) {
	if name := strings.ToLower(s.Data); slices.Contains(datasets.Names(), name) {
		s.Data = name
		return nil
	}
	if _, err := os.Stat(s.Data); err != nil && filepath.Ext(s.Data) != "" {
		return fmt.Errorf("--data: %w", err)
	} else if err != nil {
		return fmt.Errorf("--data is %q, want a file, a folder, or %s", s.Data, suggest.OneOf(s.Data, datasets.Names()))
	}
	s.Data, err = filepath.Abs(s.Data)
	return err
}

// dataFacts are what defaults and keys need to know of the data.
type dataFacts struct {
	name                     string
	rows, features, outputs  int
	sparseBatch              int
	classes                  []string
	targets                  []samples.Column
	testShare                float64
	isClasses, hasValidation bool
	isImages, hasTwoClasses  bool
	isSeries, everyStep      bool
	isRecording              bool
	fingerprint              string // only in planning
}

// loadData reads the data, and adds to the recipe what was settled in doing so.
func (r *resolver) loadData() (err error) {
	if r.Classification && r.Regression {
		return check.Usagef("both --classification and --regression are given, want one of them")
	}
	net := r.given()
	if !r.wasAsked("data") { // a ticket may come from other data, but only on purpose
		net = r.earlier
	}
	if net != nil && net.Info.Schema.HasColumns() && !r.isTable() {
		return check.Usagef("--data is %s, want a table with the columns that the earlier model learned from", r.Data)
	}
	if net != nil && !r.wasAsked("data") && r.checkpoint == nil && !mayKnow(net, r.Data) {
		return check.Usagef("the earlier model has learned from %q, and does not say where that is: want --data", net.Info.Data)
	}
	if r.facts, err = r.learnFacts(); err != nil {
		return err
	}
	if r.sparesValidation() {
		if err := r.Set("validation", "0"); err != nil {
			return err
		}
		if r.facts, err = r.learnFacts(); err != nil { // gaps and scaling follow the training rows
			return err
		}
	}
	if !r.planning && r.checkpoint == nil {
		r.noteData(r.data)
	}
	if !r.isOwn() {
		if !r.planning && r.checkpoint == nil && !r.builds() && r.data.Schema == nil && !r.needsHead() {
			for _, note := range OtherClasses(r.earlier, r.data.Test) {
				r.notes.add("%s", note)
			}
		}
		return r.keepEarlierSplit()
	}
	if r.TestShare = r.facts.testShare; r.isTable() {
		err := cmp.Or(r.Set("classification", fmt.Sprint(r.facts.isClasses)), r.Set("regression", fmt.Sprint(!r.facts.isClasses)))
		if err != nil {
			return err
		}
	}
	if r.facts.hasValidation || r.Validation == 0 {
		return nil
	}
	if r.wasAsked("validation") {
		return check.Usagef("--validation is %v, but the earlier model has learned from nearly all rows: want 0, or new rows", r.Validation)
	}
	return r.Set("validation", "0")
}

func (r *resolver) learnFacts() (dataFacts, error) {
	learn := func() (f dataFacts, err error) {
		if r.data, err = r.readData(); err != nil {
			return f, err
		}
		d := r.data
		f = dataFacts{
			name: d.Name, rows: d.Train.Len(), features: d.Train.Features(), outputs: d.Train.Outputs(),
			isClasses: d.Train.Classes() != nil, hasValidation: d.Validation != nil, isImages: d.Train.IsImages(),
			isSeries: d.Train.IsSequences(), everyStep: d.Train.EveryStep(), sparseBatch: defaults.SparseBatch(d.Train),
			hasTwoClasses: defaults.HasTwoClasses(d.Train), classes: d.Train.Classes(),
		}
		if d.Schema != nil {
			f.testShare, f.targets, f.isRecording = d.Schema.TestShare, d.Schema.Targets, d.Schema.IsRecording()
		}
		if r.planning {
			r.noteData(d)
			f.fingerprint = fingerprintOf(d.Train.Fingerprint(), d.Test.Fingerprint(), cmp.Or(d.Validation, d.Test).Fingerprint(), d.Train.Classes())
		}
		return f, nil
	}
	if !r.planning {
		return learn()
	}
	key := fmt.Sprintf("facts %q %d %v", r.Data, r.Limit, r.Text)
	if r.isOwn() {
		key += fmt.Sprintf(" %#v %v %d %q %q %v %d", r.Table, r.Validation, r.Seed, r.From+r.Start+r.Teacher, r.Model, r.Sequence, r.Steps)
		if r.ByName {
			key += fmt.Sprintf(" %q %#v %q", r.Graph, r.Options, r.HoldOut)
		}
	}
	return cached(r.options.Cache, key, learn)
}

// keepEarlierSplit makes the validation share that of an earlier model of the same images.
func (r *resolver) keepEarlierSplit() error {
	if r.earlier == nil || r.checkpoint != nil || r.Validation == 0 {
		return nil
	}
	splits := r.earlier.Info.Learned[r.facts.name]
	if len(splits) == 0 {
		if r.earlier.Info.Data == r.facts.name {
			r.notes.add("the earlier model does not say what it held out of %s, so it may have learned from the validation samples", r.facts.name)
		}
		return nil
	}
	last := splits[len(splits)-1]
	if r.wasAsked("validation") && r.Validation != last.Share && r.facts.rows <= last.End {
		return check.Usagef("--validation is %v, want 0 or the earlier model's %v, since it has learned from the other samples",
			r.Validation, last.Share)
	}
	if r.facts.rows > last.End {
		return nil
	}
	return r.Set("validation", fmt.Sprint(last.Share))
}

// readData returns the spec's data, cut to its limit.
func (r *resolver) readData() (data datasets.Data, err error) {
	switch {
	case r.Text:
		data, err = datasets.ReadText(r.Data, TextOptionsOf(cmp.Or(r.checkpoint, r.earlier)))
	case r.isOwn():
		options := r.tableOptions()
		if err := r.nameNeurons(&options); err != nil {
			return data, err
		}
		data, err = datasets.ReadTable(r.ctx, r.Data, options) // not shared, since its split depends on the seed
	default:
		data, err = cached(r.options.Cache, r.Data, func() (datasets.Data, error) { return r.options.Finder.Open(r.ctx, r.Data) })
	}
	if err != nil {
		return data, err
	}
	if data, err = r.limited(data); err != nil {
		return data, err
	}
	if net := cmp.Or(r.checkpoint, r.earlier); net != nil && data.Schema == nil {
		test := Unseen(net, data.Test)
		if test.Tainted {
			return data, fmt.Errorf("the earlier model has learned from the test images of %s in a table, so none is left to test on", data.Name)
		}
		for _, note := range test.Notes {
			r.notes.add("%s", note)
		}
		data.Test = test.Set
	}
	return data, nil
}

// limited cuts the training and test sets to the spec's limit.
func (s Spec) limited(data datasets.Data) (_ datasets.Data, err error) {
	for _, set := range []**datasets.Set{&data.Train, &data.Test} {
		if s.Limit == 0 || *set == nil || s.Limit >= (*set).Len() {
			continue
		}
		step := 1.0
		if data.Schema != nil { // a table may be sorted by class
			step = float64((*set).Len()) / float64(s.Limit)
		}
		if *set, err = (*set).Subset(lists.Map(lists.Indices(s.Limit), func(i int) int { return int(step * float64(i)) })); err != nil {
			return data, err
		}
	}
	return data, nil
}

func (r *resolver) tableOptions() datasets.TableOptions {
	o := datasets.TableOptions{
		Targets: table.SplitNames(r.Targets), Ignore: table.SplitNames(r.Ignore), Dialect: r.Table.Dialect, PixelMax: r.PixelMax,
		TestFile: r.Test, TestShare: r.TestShare, Validation: orOff(r.Validation), Seed: r.Seed, Resumed: r.checkpoint != nil,
		TestTarget: r.TestTarget, Scaling: samples.ScalingRule(r.Scaling), AcceptUnseen: r.AcceptUnseen,
		NewClasses: !r.builds() && r.checkpoint == nil && !r.keepsClasses,
	}
	o.Columns, _ = r.splitKinds()
	o.Missing, o.ID, o.Window, o.Forecast = table.SplitNames(r.Missing), r.ID, r.Window, r.Forecast
	if r.Sequence && datasets.HasSequences(r.ctx, r.Data) {
		o.Sequences, o.Steps = true, r.Steps
	}
	o.PictureSize, _ = r.pictureSize()                // which its setting has checked
	model, _ := models.Find(strings.ToLower(r.Model)) // or another, which is none of these
	o.Images, o.Progress = model.Convolutional, r.options.Finder.Progress
	net := cmp.Or(r.checkpoint, r.earlier)
	if net == nil && r.teacher != nil && r.teacher.Info.Schema != nil { // so the student gets its columns, and holds out what it did
		net = r.teacher
	}
	if net != nil && net.Info.Stepwise && net.Info.Schema == nil && (r.ID != "" || r.Window > 0) {
		net = nil // an evolved agent has no columns yet
	}
	if net != nil && (net.Info.Schema != nil || net.TakesSequences() || !samples.IsFlat(net.Info.Shape) || net.Info.Images ||
		net.NamedInputs() != nil || r.isPictures()) {
		var notes []string
		o.Like, notes = SchemaOf(r.ctx, net)
		for _, note := range notes {
			r.notes.add("%s: %s", r.dataKind(), note)
		}
	}
	if net != nil && o.Like == nil && !r.builds() && !r.Regression {
		o.Classes = net.Info.Classes
	}
	switch {
	case o.Resumed:
		o.Ignore = nil // the checkpoint has the columns
	case r.Classification:
		o.Kind = datasets.Classification
	case r.Regression:
		o.Kind = datasets.Regression
	}
	return o
}

func (r *resolver) dataKind() string {
	if r.isTable() {
		return "table"
	}
	return "pictures"
}

func (r *resolver) noteData(data datasets.Data) {
	switch {
	case r.Text:
		r.notes.add("text: %d kinds of character; %d windows of %d to train on, and the last tenth to test on",
			data.Train.Outputs(), data.Train.Len(), data.Train.Tokens())
	case r.isTable():
		r.noteTable(data)
	case r.isPictures():
		r.notes.add("pictures: the shape %v, for the %d classes %s; %d to train on, %d to test on",
			data.Train.Shape(), max(data.Train.Outputs(), 2), cmp.Or(suggest.Some(data.Train.Classes()), "0 and 1"),
			data.Train.Len(), data.Test.Len())
	}
	for _, note := range data.Notes {
		r.notes.add("%s: %s", r.dataKind(), note)
	}
}

func (r *resolver) noteTable(data datasets.Data) {
	kind := "a regression"
	if classes := data.Train.Classes(); classes != nil {
		kind = fmt.Sprintf("%d classes", len(classes))
	}
	features, targets := samples.ColumnNames(data.Schema.Features), suggest.Some(samples.ColumnNames(data.Schema.Targets))
	if data.Schema.Unnamed {
		targets = "column " + targets
	}
	inputs, unit := fmt.Sprintf("%d features", len(features)), "rows"
	if data.Train.IsSequences() {
		inputs, unit = fmt.Sprintf("%d channels (%s)", len(features), suggest.Some(features)), "sequences"
	}
	r.notes.add("table: %s for %s of %s; %d %s to train on, %d to test on", inputs, kind, targets, data.Train.Len(), unit, data.Test.Len())
	r.noteRecording(data.Schema)
}
