package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/layers"
)

type evaluated struct {
	Data string `json:"data"`
	// HeldOut says that the data has rows that the model learned from, which do not count.
	HeldOut bool `json:"held_out,omitempty"`
	// Tainted says that such rows do count, as there are no others.
	Tainted bool `json:"has_training_rows,omitempty"`
	// Unsure says that the model cannot tell whether there are such rows.
	Unsure bool     `json:"unsure,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	evaluation.Report
}

func (a *app) eval() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval MODEL",
		Short: "Score a model file or run folder on a test set, class by class",
		Long: `Score a model file or run folder on a test set, class by class. A table's columns
are matched by name. Rows that the model learned from do not count.`,
		Example: `  coppice eval runs/thin --data mnist
  coppice eval runs/pumps --data new-rows.csv`,
		Args: cobra.ExactArgs(1),
	}
	open := a.testFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		net, set, e, err := open(args[0])
		if err != nil {
			return err
		}
		if e.Report, err = evaluation.Of(cmd.Context(), net, set); err != nil {
			return fmt.Errorf("%s on %s: %w", args[0], e.Data, err)
		}
		return a.print(e, e.show)
	}
	return cmd
}

// A testOpener opens a model and its test set.
type testOpener func(path string) (*layers.Network, *datasets.Set, evaluated, error)

// testFlags adds the flags that choose that set.
func (a *app) testFlags(cmd *cobra.Command) testOpener {
	var name string
	var reading datasets.ReadOptions
	choice(cmd, &name, "data", "a table, a folder of pictures or IDX files, or a name (default what the model learned from)", datasets.Names())
	tableFlags := readFlags(cmd, &reading)
	return func(path string) (net *layers.Network, set *datasets.Set, e evaluated, err error) {
		if net, err = experiment.LoadModel(path); err != nil {
			return nil, nil, e, err
		}
		net.Threads = a.threads
		own, asTrained := experiment.TestData(path, net)
		if e.Data = cmp.Or(name, own); name == "" && reading == (datasets.ReadOptions{}) {
			reading = asTrained
		}
		unfit := tableFlags
		if datasets.IsPictureFolder(e.Data) {
			unfit = withoutPixelMax(tableFlags)
		}
		if err = needs(cmd, isTableFor(net, e.Data), "a table", unfit...); err == nil {
			set, err = a.testSet(cmd.Context(), net, &e, reading)
		}
		a.showNotes(e.Data, e.Notes)
		return net, set, e, err
	}
}

func (a *app) testSet(ctx context.Context, net *layers.Network, e *evaluated, o datasets.ReadOptions) (*datasets.Set, error) {
	isNamed := slices.Contains(datasets.Names(), strings.ToLower(e.Data))
	switch {
	case net.Info.Model == "agent":
		return nil, check.Usagef("the model is an agent: score it with coppice evolve --task %s --from MODEL --generations 1", text(net.Info.Data))
	case e.Data == "":
		return nil, check.Usagef("the model does not say where its test data is, want --data")
	case net.Info.Schema.HasColumns() && isNamed:
		return nil, check.Usagef("--data is %s, want a table with the columns that the model learned from", e.Data)
	}
	if net.Info.Text {
		data, err := datasets.ReadText(e.Data, experiment.TextOptionsOf(net))
		e.Notes = []string{"scored each character in the last tenth of the text"}
		test := net.Info.Read.Unseen(data.Test)
		e.HeldOut, e.Tainted = test.HeldOut, test.Tainted
		return test.Set, err
	}
	var test samples.Test
	if isTableFor(net, e.Data) || !isNamed && datasets.IsPictureFolder(e.Data) {
		schema, notes := experiment.SchemaOf(ctx, net)
		var err error
		o.Learned = learnedFrom(net)
		if test, err = datasets.ReadTest(ctx, schema, e.Data, o); err != nil {
			return nil, err
		}
		test.Notes = append(notes, test.Notes...)
		test.Unsure = test.Unsure || net.Info.Schema == nil && (!net.Info.Images || net.Info.Data == "") // it knows none of its rows
	} else {
		bar := a.newProgress()
		defer bar.clear()
		data, err := bar.finder().Open(ctx, e.Data)
		if err != nil {
			return nil, err
		}
		test = experiment.Unseen(net, data.Test)
		test.Notes = slices.Concat(data.Notes, test.Notes, experiment.OtherClasses(net, data.Test))
	}
	e.HeldOut, e.Tainted, e.Unsure, e.Notes = test.HeldOut, test.Tainted, test.Unsure, test.Notes
	return test.Set, nil
}

// isTableFor reports whether a model takes a file as a table.
func isTableFor(net *layers.Network, path string) bool {
	return !net.Info.Text && (net.Info.Schema.HasColumns() || datasets.IsTable(path))
}

// learnedFrom returns the name of a model's data, unless that is a table or a folder of pictures, which may have any name.
func learnedFrom(net *layers.Network) string {
	if net.Info.Schema != nil {
		return ""
	}
	return net.Info.Data
}

// showNotes tells how a file was read.
func (a *app) showNotes(path string, notes []string) {
	for _, note := range notes {
		fmt.Fprintf(a.stderr, "%s: %s\n", text(path), text(note))
	}
}

// confusionShown is the number of classes up to which the matrix fits a terminal.
const confusionShown = 30

func (e evaluated) showData(w io.Writer) {
	kind := "test samples"
	switch {
	case e.Unsure:
		kind = "samples, which may include training rows: this is a test only if they are new"
	case e.HeldOut:
		kind = "held-out samples"
	case e.Tainted:
		kind = "samples, which include training rows: this is no test"
	}
	fmt.Fprintf(w, "data\t%s, %d %s\n", text(e.Data), e.Samples, kind)
}

// showAccuracy prints those of a classifier's test figures that it has.
func showAccuracy(w io.Writer, accuracy, balanced, auc *float64) {
	if accuracy != nil {
		fmt.Fprintf(w, "test accuracy\t%.2f%%\n", 100**accuracy)
	}
	if balanced != nil {
		fmt.Fprintf(w, "test balanced accuracy\t%.2f%%\n", 100**balanced)
	}
	if auc != nil {
		fmt.Fprintf(w, "test AUC\t%.4f\n", *auc)
	}
}

// showCorrelations prints those of a recording, of which either may be nil.
func showCorrelations(w io.Writer, learned, heldOut *float64) {
	if learned != nil {
		fmt.Fprintf(w, "test correlation\t%.3f, the median of the neurons that it learned from\n", *learned)
	}
	if heldOut != nil {
		fmt.Fprintf(w, "held-out correlation\t%.3f, the median of those that it did not\n", *heldOut)
	}
}

func showTargets(w io.Writer, targets []evaluation.Target) {
	header := "target\tRMSE\tMAE\tR²\tcorrelation"
	if slices.ContainsFunc(targets, func(t evaluation.Target) bool { return t.RelativeRMSE != nil }) {
		header += "\trelative RMSE"
	}
	fmt.Fprintln(w, header)
	for _, t := range targets {
		errors, correlation := fmt.Sprintf("%.4g\t%.4g\t%.3f", t.RMSE, t.MAE, t.R2), ""
		if t.HeldOut {
			errors = "held out\t\t"
		}
		if t.Correlation != nil {
			correlation = fmt.Sprintf("%.3f", *t.Correlation)
		}
		if fmt.Fprintf(w, "%s\t%s\t%s", text(t.Name), errors, correlation); t.RelativeRMSE != nil {
			fmt.Fprintf(w, "\t%.3f", *t.RelativeRMSE)
		}
		if t.FarBehind > 0 {
			fmt.Fprintf(w, ", but over 3 in %.3g%% of the series", 100*t.FarBehind)
		}
		fmt.Fprintln(w)
	}
}

// showBaseline prints the RMSE or the accuracy of a baseline, which may be nil.
func showBaseline(w io.Writer, b *evaluation.Baseline, hasRMSE bool) {
	switch {
	case b == nil:
	case hasRMSE:
		fmt.Fprintf(w, "RMSE %s\t%.4g\n", b.Name, b.RMSE)
	default:
		fmt.Fprintf(w, "accuracy %s\t%.2f%%\n", b.Name, 100*b.Accuracy)
	}
}

func (e evaluated) show(w io.Writer) {
	e.showData(w)
	showAccuracy(w, e.Accuracy, e.BalancedAccuracy, e.AUC)
	showCorrelations(w, e.Correlation, e.HeldOutCorrelation)
	showBaseline(w, e.LastValue, e.Classes == nil)
	if e.Classes == nil {
		fmt.Fprintf(w, "test loss\t%.4g\n\n", e.Loss)
		showTargets(w, e.Targets)
		return
	}
	fmt.Fprintf(w, "test loss\t%.4f\n\nclass\tsamples\tprecision\trecall\tF1\n", e.Loss)
	for _, c := range e.Classes {
		fmt.Fprintf(w, "%s\t%d\t%.1f%%\t%.1f%%\t%.3f\n", text(c.Name), c.Samples, 100*c.Precision, 100*c.Recall, c.F1)
	}
	if len(e.Classes) > confusionShown {
		fmt.Fprintln(w, "\n--json has the confusion matrix.")
		return
	}
	fmt.Fprint(w, "\ntrue \\ predicted")
	for _, c := range e.Classes {
		fmt.Fprintf(w, "\t%s", text(c.Name))
	}
	for i, row := range e.Confusion {
		fmt.Fprintf(w, "\n%s", text(e.Classes[i].Name))
		for _, count := range row {
			fmt.Fprintf(w, "\t%d", count)
		}
	}
	fmt.Fprintln(w)
}
