package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
)

func (a *app) lesion() *cobra.Command {
	var o evaluation.LesionOptions
	var only string
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "lesion MODEL",
		Short: "Rank neurons or groups by what silencing each costs on a test set",
		Example: `  coppice lesion runs/larva
  coppice lesion runs/larva --by neuron --only MBON --csv > lesions.csv`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().
		StringVar(&o.By, "by", "", "neuron, group, or a `COLUMN` of the model's neurons (default group; with --only or without groups, neuron)")
	cmd.Flags().StringVar(&only, "only", "", "silence only these `NEURONS`: names, groups, column=label or prefix*, with commas")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print a table")
	open := a.testFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if asCSV && a.json {
			return check.Usagef("both --csv and --json are given, want one of them")
		}
		net, set, e, err := open(args[0])
		if err != nil {
			return err
		}
		bar := a.newProgress()
		o.Only, o.Progress = table.SplitNames(only), func(done, total int) { bar.update("lesions", int64(done), int64(total)) }
		intact, lesions, err := evaluation.Lesions(cmd.Context(), net, set, o)
		if bar.clear(); err != nil {
			return fmt.Errorf("%s on %s: %w", args[0], e.Data, err)
		}
		rows := lesionRows(intact, lesions, set.Classes() != nil || net.Loss().Head() != layers.Identity)
		if e.Samples = set.Scored().Len(); asCSV {
			return csv.NewWriter(a.stdout).
				WriteAll(lists.Map(rows, func(row []string) []string { return append([]string{table.Guard(row[0])}, row[1:]...) }))
		}
		result := map[string]any{
			"data":              e.Data,
			"samples":           e.Samples,
			"has_training_rows": e.Tainted,
			"notes":             e.Notes,
			"intact":            intact,
			"lesions":           lesions,
		}
		return a.print(result, func(w io.Writer) {
			e.showData(w)
			for _, row := range append([][]string{nil}, rows...) {
				fmt.Fprintln(w, strings.Join(lists.Map(row, text), "\t"))
			}
		})
	}
	return cmd
}

func lesionRows(intact layers.Score, lesions []evaluation.Lesion, classifies bool) [][]string {
	rows := [][]string{{"silenced", "neurons", "loss", "rise", "rise per neuron", "accuracy"}}
	for _, l := range append([]evaluation.Lesion{{Name: "(none)", Score: intact}}, lesions...) {
		rise := l.Loss - intact.Loss
		rows = append(rows, []string{
			cmp.Or(l.Name, "(no label)"), fmt.Sprint(l.Neurons), fmt.Sprintf("%.4g", l.Loss), fmt.Sprintf("%.3g", rise),
			fmt.Sprintf("%.3g", rise/float64(max(l.Neurons, 1))), fmt.Sprintf("%.2f%%", 100*l.Accuracy),
		})
	}
	if !classifies {
		return lists.Map(rows, func(row []string) []string { return row[:len(row)-1] })
	}
	return rows
}
