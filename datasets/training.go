package datasets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A training is a table that is being read to train on.
type training struct {
	TableOptions
	Data
	// unfit is as in [samples.HoldOutOptions].
	unfit map[int]error
}

// readWhole puts all rows into Train, but for those that a file or folder sets apart.
func (t *training) readWhole(ctx context.Context, path string) error {
	if IsPictureFolder(path) {
		return readPictures(ctx, &t.Data, filepath.Clean(path), t.TableOptions)
	}
	e := expectation{Dialect: t.Dialect, missing: t.Missing, target: t.reading().Target, time: t.timing()}
	e.Names = t.Targets
	if t.Like != nil {
		e = expect(t.Like, t.reading())
	}
	return readSheet(ctx, path, e, func(sh *sheet) error { return t.readData(ctx, sh) })
}

func (t *training) readTestFile(ctx context.Context, trainingPath string) error {
	if t.TestFile == "" {
		return nil
	}
	o := t.reading()
	if t.TestTarget != "" {
		o.Target = t.TestTarget
	} else if isTargetFile(o.Target) && sameFile(beside(trainingPath, o.Target), beside(t.TestFile, o.Target)) {
		o.Target = "" // those are the training rows' targets
	}
	test, err := readLabeled(ctx, t.Schema, t.TestFile, holdingOut, o)
	t.Test = test.Set
	t.noteOfTest(test.Notes)
	return err
}

func (t *training) noteOfTest(notes []string) {
	where := "in the test file, "
	if t.TestFile == "" {
		where = "in the test arrays, "
	}
	t.Notes = append(t.Notes, lists.Map(notes, func(note string) string { return where + note })...)
}

func (t *training) split() error {
	o, d := t.TableOptions, &t.Data
	given, validation := d.Test != nil, d.Validation
	if given && o.Folds > 0 {
		return errors.New("the data has its own test rows, so --folds does not apply")
	}
	if validation != nil {
		o.Validation = -1
	}
	err := d.HoldOut(samples.HoldOutOptions{
		Like: o.Like, Resumed: o.Resumed, TestShare: o.TestShare, Validation: o.Validation, Seed: o.Seed,
		Folds: o.Folds, Fold: o.Fold, Unfit: t.unfit,
	})
	if err != nil {
		return err
	}
	if o.HeldOut != nil && !d.Schema.IsRecording() {
		return errors.New("--hold-out does not apply: it needs targets that are named after the wiring's neurons")
	}
	if !o.Resumed {
		if err := d.HoldOutTargets(o.HeldOut, o.Like); err != nil {
			return err
		}
		d.MarkUntrained(o.Like)
	}
	if validation != nil {
		if err := purgeValidation(d, validation); err != nil {
			return err
		}
	}
	if given {
		t.noteOfTest(d.Schema.DescribeGaps(d.Test))
		if err := purgeTest(d, o.Resumed); err != nil {
			return err
		}
	}
	if d.NoteMagnitudes(o.Like); o.Like == nil {
		d.Notes = slices.Concat(d.Notes, d.DescribeScaling(), d.DescribeTrends())
	}
	return nil
}

// purgeValidation takes those of some given samples for validation that the model does not learn from.
func purgeValidation(d *Data, given *Set) error {
	t := d.Schema.Unseen(samples.Rows{Set: given})
	if t.Tainted {
		return errors.New(
			"the model learns or has learned from the validation pictures too: want other ones, or --validation 0",
		)
	}
	if d.Validation = t.Set; t.HeldOut {
		d.Notes = append(
			d.Notes,
			fmt.Sprintf("left out %d validation pictures that the model learns or has learned from",
				given.Len()-t.Len()))
	}
	return nil
}

// readData puts all rows of a sheet into Train, and those that it sets apart into Test.
func (t *training) readData(ctx context.Context, sh *sheet) (err error) {
	t.releaseBare(sh)
	if t.Like == nil {
		err = t.readAnew(ctx, sh)
	} else if t.Like, err = t.withOwnClasses(t.Like, sh); err == nil {
		err = t.readLike(ctx, t.Like, sh)
	}
	if err == nil && t.Like == nil && t.Images && !samples.IsFlat(sh.shape) {
		err = t.readAsImages(ctx, sh)
	}
	t.Notes = sh.Notes
	if err != nil {
		return err
	}
	t.Schema.Numbers = cmp.Or(sh.Numbers.Style(), t.Schema.Numbers)
	switch {
	case sh.test == nil:
		return nil
	case t.TestFile != "":
		t.Notes = append(t.Notes, "left out the test arrays, for the test file")
		return nil
	case t.TestShare != 0:
		return errors.New("the archive has its own test arrays, so --test-share does not apply")
	}
	test, err := readSet(ctx, t.Schema, sh.test, holdingOut, t.reading())
	t.Test = test.Set
	t.noteOfTest(test.Notes)
	return err
}

// releaseBare reads a table with names as a new one, if the earlier model has never met a table and so knows none.
// Only the order of its classes counts then.
func (t *training) releaseBare(sh *sheet) {
	like := t.Like
	if !isBare(like) || sh.Unnamed {
		return
	}
	if !like.Nameless && t.Classes == nil {
		t.Classes = like.Targets[0].Categories
	}
	t.Like = nil
}

// readAnew reads a file whose columns no model knows yet.
func (t *training) readAnew(ctx context.Context, sh *sheet) error {
	r, err := declare(sh, t.TableOptions)
	if err != nil {
		return err
	}
	sh.Notes = append(describeKinds(r.schema, sh), sh.Notes...)
	if err := r.decodeFeatures(ctx); err != nil {
		return err
	}
	if err := r.measure(ctx); err != nil {
		return err
	}
	b, err := r.build(ctx)
	if err != nil {
		return err
	}
	rows, err := r.rows(b.Set())
	if err != nil {
		return err
	}
	t.Schema, r.schema.Groups = r.schema, t.groups(sh)
	t.Train, err = r.withGroups(rows.Set)
	if err == nil && t.Window > 0 {
		sh.Note("cut them into %d windows of %d steps; each answer comes from the last %d",
			rows.Len(), t.Window, rows.Lookback())
	}
	return err
}

// readAsImages reads an array again, now that its targets are known.
func (t *training) readAsImages(ctx context.Context, sh *sheet) error {
	shape, _ := samples.ChannelsFirst(sh.shape)
	like := samples.ImageSchema(shape, nil)
	like.Targets, sh.Notes = t.Schema.Targets, nil
	return t.readLike(ctx, like, sh)
}

func (t *training) readLike(ctx context.Context, like *samples.Schema, sh *sheet) error {
	if err := cmp.Or(t.agreeWith(like), t.agreeWithGroups(like, sh)); err != nil {
		return err
	}
	t.Schema = like.Columns()
	read, err := readSet(ctx, t.Schema, sh, learning, t.reading())
	t.Train, t.unfit = read.Set, read.unfit
	return err
}

// purgeTest takes out of the given test rows those that the model learns from, or has.
func purgeTest(d *Data, resumed bool) error {
	t := d.Schema.Unseen(samples.Rows{Set: d.Test})
	if t.Tainted && !t.Unsure && !resumed { // a run that has begun may end
		const facts = "the model learns or has learned from the test rows too, those of --test or of the archive"
		if len(d.Schema.Groups) > 0 {
			return fmt.Errorf("%s, or from others with their id in %q: want other rows to test on, or a new model with --ignore for that column",
				facts, d.Schema.Groups)
		}
		return errors.New(facts + ": want other rows to test on")
	}
	d.Test, d.Notes = t.Set, append(d.Notes, t.Notes...)
	return nil
}
