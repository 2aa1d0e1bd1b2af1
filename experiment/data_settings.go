package experiment

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
)

// This file declares the settings that say what a run learns from.

func (r *resolver) dataSettings() setting.List {
	data := setting.Of(&r.Data, "data", "a table (CSV, xlsx, Parquet, ARFF, svmlight, mat, npy, npz), a .ts file, a text, a folder of pictures or IDX files, or a name").
		Chosen("mnist; with an earlier model of images, its own", r.defaultData).
		Checked(r.locateData)
	data.Choices, data.IsPath = datasets.Names(), true
	return slices.Concat(
		setting.List{
			data,
			setting.Of(&r.Text, "text", "the file is running text in UTF-8, whose next character is to be predicted").
				Chosen("on for gpt, and with an earlier model of text", r.defaultText).Then(r.checkText),
		},
		setting.List{
			setting.Of(&r.Targets, "target", "a table's `COLUMN` to predict, several with commas, or a file of targets").Repeatable(),
			setting.Of(&r.Ignore, "ignore", "the `COLUMNS` that are no features, with commas").Repeatable(),
			setting.Columns(&r.Columns, "table or wiring file").
				Only("a table as --data, or --graph", func() bool { return r.isTable() || r.Graph != "" }),
			setting.Of(&r.Missing, "missing", "further `MARKS` for a missing value, such as -999, with commas").Repeatable(),
			setting.Of(&r.Classification, "classification", "the target's numbers are classes"),
			setting.Of(&r.Regression, "regression", "the target's numbers are amounts"),
			setting.Of(&r.Scaling, "scaling", "how numbers are scaled (default auto, by column)").OneOf(scalingRules()...).
				Only("a table as --data, and a new model", func() bool { return r.isTable() && r.builds() }),
			setting.Of(&r.AcceptUnseen, "accept-unseen", "accept gaps and categories that the earlier model never saw").
				Only("a table as --data, and --start or --from", func() bool { return r.isTable() && r.Start+r.From != "" }),
			setting.Of(&r.Folds, "folds", "also cross-validate the recipe on this many folds").Checked(r.checkFolds).
				Only("a table as --data, and no earlier model or teacher", func() bool { return r.isTable() && r.Start+r.From+r.Teacher == "" }),
			setting.PixelMax(&r.PixelMax).Only("a table or pictures as --data", func() bool { return r.isOwn() }),
			setting.Of(&r.ID, "id", "the `COLUMN` that tells a table's series apart, or several with commas").Repeatable().About(setting.Series),
			setting.Of(&r.Window, "window", "cut a table with a target in each row into windows of this many `STEPS`").Positive().
				About(setting.Series),
			setting.Of(&r.Forecast, "forecast", "predict the target this many `ROWS` ahead, also from its own past "+
				"(default 1 if it has no other column)").Positive().About(setting.Series).
				Only("a table as --data, and --window", func() bool { return r.isTable() && (r.Window > 0 || r.Start+r.From != "") }),
		}.Only("a table as --data", func() bool { return r.isTable() }).About(setting.Tables),
		setting.List{
			setting.Of(&r.Test, "test", "table or pictures: the `FILE` or folder to test on").Path(),
			setting.Of(&r.TestTarget, "test-target", "table: the `FILE` of the targets of --test, where --target names a file").Path().
				Only("a table as --data, and --test", func() bool { return r.isTable() && r.Test != "" }),
			setting.Of(&r.TestShare, "test-share", "table or pictures: the share held out to test on").Positive().Fraction().
				Chosen(fmt.Sprint(samples.DefaultTestShare), func() any { return nil }). // known once the file is read
				Only("a table or pictures, and no --test", func() bool { return r.isOwn() && r.Test == "" }),
		}.Only("a table or pictures as --data", func() bool { return r.isOwn() }),
		setting.List{
			setting.Of(&r.PictureSize, "picture-size", "scale pictures to fit this `SIZE`, as in 32 or 48x32 (default the commonest, up to 64)").
				Checked(func() error { _, err := r.pictureSize(); return err }).
				Only("a folder of pictures as --data", func() bool { return r.isPictures() }),
		}.About(setting.Pictures),
		r.recordingSettings().About(setting.Series),
		setting.Dialect(&r.Table.Dialect).
			Only("a table as --data, or a wiring in a table", func() bool { return r.isTable() || setting.IsWiringTable(r.Graph) }),
		setting.List{
			setting.Of(&r.Validation, "validation", "the share of the training set held out; 0 for none").Fraction().
				Chosen("0.05; for a table or pictures 0.1; for a small table without --patience, 0; with an earlier model, its own", r.defaultValidation),
			setting.Of(&r.Seed, "seed", "decides all randomness").ByDefault(1),
			setting.Of(&r.Limit, "limit", "use only `N` samples of the training set and of the test set").Positive().Then(r.loadData),
		},
		setting.List{
			setting.Of(&r.Crop, "crop", "in training, move each image by up to this many `PIXELS` at random").Positive(),
			setting.Of(&r.Flip, "flip", "in training, mirror half of the images at random"),
		}.Only("images as --data", func() bool { return r.facts.isImages }).About(setting.Pictures),
	)
}

func scalingRules() []string {
	return lists.Map(samples.ScalingRules, func(rule samples.ScalingRule) string { return string(rule) })
}
