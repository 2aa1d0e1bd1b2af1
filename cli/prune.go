package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/setting"
)

type prunedModel struct {
	ModelFile    string `json:"model_file"`
	Edges        int    `json:"edges"`
	Neurons      int    `json:"neurons"`
	MultiplyAdds int    `json:"multiply_adds"`
	experiment.Changed
}

func (a *app) prune() *cobra.Command {
	var spec experiment.Spec
	cmd := &cobra.Command{
		Use:   "prune MODEL OUTPUT",
		Short: "Prune a saved model at once, or drop its idle neurons, without training",
		Example: `  coppice prune runs/dense half.safetensors --density 0.5
  coppice prune runs/dense tenth.safetensors --density 0.1 --prune sparsegpt --data mnist
  coppice prune runs/thin small.safetensors --compact`,
		Args: cobra.ExactArgs(2),
	}
	settings := spec.PruneSettings(a.catalog)
	addSettings(cmd, settings...)
	listFirst(cmd, "prune", "density", "edges", "data")
	cmd.Flags().BoolVar(&spec.Compact, "compact", false, "drop the neurons, and a table's columns, that no longer matter")
	out := newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		prunes := slices.ContainsFunc(settings, (*setting.Setting).Given)
		if !prunes && !spec.Compact {
			return check.Usagef("there is nothing to do: want --density, --mean-degree, --edges, --multiply-adds or --compact")
		}
		if err := out.check(args[1]); err != nil {
			return err
		}
		p := prunedModel{ModelFile: args[1]}
		if spec.Start = args[0]; prunes {
			bar := a.newProgress()
			p.Changed, err = a.catalog.Prune(a.interruptible(cmd), spec, experiment.Options{Threads: a.threads, Finder: bar.finder()})
			bar.clear()
		} else {
			p.Net, err = experiment.LoadModel(args[0])
		}
		if err != nil {
			return withCheckpoint(err, "")
		}
		return a.savePruned(p, spec.Compact)
	}
	return cmd
}

func (a *app) savePruned(p prunedModel, compact bool) (err error) {
	if compact {
		var notes []string
		if p.Net, notes, err = experiment.Compact(p.Net); err != nil {
			return err
		}
		p.Notes = append(p.Notes, notes...)
	}
	a.showNotes(p.ModelFile, p.Notes)
	if err := p.Net.Save(p.ModelFile); err != nil {
		return err
	}
	for _, warning := range p.Warnings {
		fmt.Fprintf(a.stderr, "warning: %s\n", text(warning))
	}
	size := p.Net.Circuit().Size()
	p.Edges, p.Neurons, p.MultiplyAdds = size.Edges, size.Neurons, size.MultiplyAdds
	return a.print(p, func(w io.Writer) {
		fmt.Fprintf(w, "wrote %s: %d neurons, %d edges, %d multiply-adds\n", text(p.ModelFile), p.Neurons, p.Edges, p.MultiplyAdds)
		showChange(w, p.Changed, "pruning")
	})
}

// showChange tells what pruning or quantizing has cost, as far as that is known.
func showChange(w io.Writer, c experiment.Changed, what string) {
	if c.After != nil {
		fmt.Fprintf(w, "on the test set: %s, and before %s %s\n", headline(c.After), what, headline(c.Before))
	}
	if c.Drift == nil {
		return
	}
	fmt.Fprintf(w, "on %d of the rows, %s has changed the outputs by %.3g%% of their size", c.Drift.Samples, what, 100*c.Drift.Error)
	if c.Drift.Agreement != nil {
		fmt.Fprintf(w, ", and %.2f%% keep their class", 100**c.Drift.Agreement)
	}
	fmt.Fprintln(w)
}

func headline(r *evaluation.Report) string {
	if r.Accuracy == nil {
		return fmt.Sprintf("an RMSE of %.4g", *r.RMSE())
	}
	return fmt.Sprintf("%.2f%% right with a loss of %.4f", 100**r.Accuracy, r.Loss)
}
