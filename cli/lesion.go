package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
)

// A lesionReport is what the command prints: a line on what was scored, and a table or JSON.
type lesionReport struct {
	showSubject func(io.Writer)
	rows        [][]string
	json        map[string]any
}

func (a *app) lesion() *cobra.Command {
	var o evaluation.LesionOptions
	var task experiment.EvoSpec
	var only string
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "lesion MODEL",
		Short: "Rank neurons or groups by what silencing each costs on a test set, or an agent on its task",
		Example: `  coppice lesion runs/larva
  coppice lesion runs/larva --by neuron --only MBON --csv > lesions.csv`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.By, "by", "", "neuron, group, or a `COLUMN` of the model's neurons (default group; with --only or without groups, neuron)")
	flags.StringVar(&only, "only", "", "silence only these `NEURONS`: names, groups, column=label or prefix*, with commas")
	flags.IntVar(&o.Random, "random", evaluation.DefaultRandomLesions, "the random lesions of each size to compare with")
	flags.Uint64Var(&o.Seed, "seed", 1, "decides those")
	flags.BoolVar(&asCSV, "csv", false, "print a table")
	open := a.testFlags(cmd)
	taskSettings := task.TaskSettings(a.catalog)
	taskSettings.Find("task").Chosen("what an agent has evolved in", nil)
	addSettings(cmd, taskSettings...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if asCSV && a.json {
			return check.Usagef("both --csv and --json are given, want one of them")
		}
		if o.Random < 0 {
			return check.Usagef("--random is %d, want 0 or more", o.Random)
		}
		bar := a.newProgress()
		o.Only, o.Random = table.SplitNames(only), cmp.Or(o.Random, -1)
		o.Progress = func(done, total int) { bar.update("lesions", int64(done), int64(total)) }
		r, err := a.lesionAgent(cmd, args[0], task, o)
		if r == nil && err == nil {
			r, err = lesionModel(cmd.Context(), args[0], open, o)
		}
		if bar.clear(); err != nil {
			return err
		}
		if asCSV {
			return csv.NewWriter(a.stdout).
				WriteAll(lists.Map(r.rows, func(row []string) []string { return append([]string{table.Guard(row[0])}, row[1:]...) }))
		}
		return a.print(r.json, func(w io.Writer) {
			r.showSubject(w)
			for _, row := range append([][]string{nil}, r.rows...) {
				fmt.Fprintln(w, strings.Join(lists.Map(row, text), "\t"))
			}
		})
	}
	return cmd
}

// lesionAgent returns nil if the model is no agent, or is to be scored on data.
func (a *app) lesionAgent(cmd *cobra.Command, path string, asked experiment.EvoSpec, o evaluation.LesionOptions) (*lesionReport, error) {
	taskFlags := asked.TaskSettings(a.catalog).Names()
	if cmd.Flags().Changed("data") {
		return nil, needs(cmd, false, "an agent, and no --data", taskFlags...)
	}
	net, err := experiment.LoadModel(path)
	if err != nil {
		return nil, err
	}
	task, isAgent, err := a.catalog.TaskOf(path, net, asked)
	if !isAgent || err != nil {
		return nil, cmp.Or(err, needs(cmd, false, "an agent", taskFlags...))
	}
	net.Threads = a.threads
	r, err := a.catalog.LesionAgent(cmd.Context(), net, task, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &lesionReport{
		showSubject: func(w io.Writer) { fmt.Fprintf(w, "task\t%s, %d episodes\n", text(r.Task), r.Episodes) },
		rows:        lesionRows(r.Intact, r.Lesions, lesionTerms{value: "score", change: "drop", sign: -1}),
		json:        map[string]any{"task": r.Task, "episodes": r.Episodes, "intact": r.Intact, "lesions": r.Lesions},
	}, nil
}

func lesionModel(ctx context.Context, path string, open testOpener, o evaluation.LesionOptions) (*lesionReport, error) {
	net, set, e, err := open(path)
	if err != nil {
		return nil, err
	}
	intact, lesions, err := evaluation.Lesions(ctx, net, set, o)
	if err != nil {
		return nil, fmt.Errorf("%s on %s: %w", path, e.Data, err)
	}
	e.Samples = set.Scored().Len()
	terms := lesionTerms{value: "loss", change: "rise", sign: 1, classifies: set.Classes() != nil || net.Loss().Head() != layers.Identity}
	return &lesionReport{e.showData, lesionRows(intact, lesions, terms), map[string]any{
		"data": e.Data, "samples": e.Samples, "has_training_rows": e.Tainted, "notes": e.Notes, "intact": intact, "lesions": lesions,
	}}, nil
}

// lesionTerms name the loss, which is shown with a sign, and its rise.
type lesionTerms struct {
	value, change string
	sign          float64
	classifies    bool
}

func lesionRows(intact layers.Score, lesions []evaluation.Lesion, t lesionTerms) [][]string {
	header := []string{"silenced", "neurons", t.value, t.change, t.change + " per neuron"}
	if t.classifies {
		header = append(header, "accuracy")
	}
	rows := [][]string{append(header, "95% from", "to", "random "+t.change, "random as bad")}
	short := func(value float64) string { return fmt.Sprintf("%.3g", value) }
	for _, l := range append([]evaluation.Lesion{{Name: "(none)", Score: intact}}, lesions...) {
		row := []string{
			cmp.Or(l.Name, "(no label)"), fmt.Sprint(l.Neurons), fmt.Sprintf("%.4g", t.sign*l.Loss), short(l.Rise),
			short(l.Rise / float64(max(l.Neurons, 1))),
		}
		if t.classifies {
			row = append(row, fmt.Sprintf("%.2f%%", 100*l.Accuracy))
		}
		beside := make([]string, 4)
		if l.Interval != nil {
			beside[0], beside[1] = short(l.Interval[0]), short(l.Interval[1])
		}
		if l.Random != nil {
			beside[2], beside[3] = short(l.Random.MeanRise), fmt.Sprintf("%d of %d", l.Random.AsBad, l.Random.Lesions)
		}
		rows = append(rows, append(row, beside...))
	}
	return rows
}
