package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/npy"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/plots"
)

func (a *app) simulate() *cobra.Command {
	var p experiment.Protocol
	cmd := &cobra.Command{
		Use:   "simulate MODEL|WIRING RECORDING",
		Short: "Run a recurrent model or a bare wiring, stimulate and silence neurons, and record them",
		Long: `Run a recurrent model or a bare wiring from rest, and record the neurons' rates after
each step into a .csv or .npz file. A picture of the same name, with .png, goes beside it.`,
		Example: `  coppice simulate wiring.csv pulse.csv --stimulate 'S*@10:20=0.5' --silence I08 --record 'M*'
  coppice simulate runs/vowels trial.npz --data vowels.ts --sample 3`,
		Args: cobra.ExactArgs(2),
	}
	cmd.Flags().
		StringArrayVar(&p.Stimulate, "stimulate", nil, "add to the input of `NEURONS@FIRST:LAST=AMOUNT`, by default 1 at all steps; may be repeated")
	cmd.Flags().StringArrayVar(&p.Silence, "silence", nil, "hold `NEURONS@FIRST:LAST` at zero, by default at all steps; may be repeated")
	addSettings(cmd, p.Settings()...)
	out := newOutputFile(cmd)
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, format := args[1], strings.ToLower(filepath.Ext(args[1]))
		picture := path[:len(path)-len(format)] + ".png"
		if format != ".csv" && format != ".npz" {
			return check.Usagef("the recording is %s, want a name that ends in .csv or .npz", path)
		}
		if err := cmp.Or(out.check(path), out.check(picture)); err != nil {
			return err
		}
		p.Subject = args[0]
		r, err := experiment.Simulate(cmd.Context(), p, experiment.Options{OnNote: a.newProgress().note})
		if err == nil {
			err = files.ReplaceWith(path, func(w io.Writer) error { return writeRecording(w, format, r) })
		}
		if err == nil {
			err = plots.Recording(picture, r.Rates, r.Names, r.Groups, r.Stimuli...)
		}
		if err != nil {
			return err
		}
		result := map[string]any{"file": path, "picture": picture, "steps": len(r.Rates), "neurons": len(r.Names), "notes": r.Notes}
		return a.print(result, func(w io.Writer) {
			fmt.Fprintf(w, "wrote\t%s: %d steps of %d neurons\npicture\t%s\n", text(path), len(r.Rates), len(r.Names), text(picture))
		})
	}
	return cmd
}

func writeRecording(w io.Writer, format string, r experiment.Recording) error {
	if format == ".npz" {
		return npy.WriteRecording(w, "rates", r.Rates, r.Names)
	}
	rows := [][]string{append([]string{"step"}, lists.Map(r.Names, table.Guard)...)}
	for i, rates := range r.Rates {
		rows = append(rows, append([]string{fmt.Sprint(i + 1)}, lists.Map(rates, func(v float32) string { return fmt.Sprint(v) })...))
	}
	return csv.NewWriter(w).WriteAll(rows)
}
