package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/pruning"
)

func (a *app) prune() *cobra.Command {
	var budget experiment.Budget
	var spread string
	var compact bool
	pruner := pruning.Pruner{Strategy: pruning.OneShot()}
	cmd := &cobra.Command{
		Use:   "prune MODEL OUTPUT",
		Short: "Keep a saved model's largest weights, or drop its idle neurons, without training",
		Example: `  coppice prune runs/dense half.safetensors --density 0.5
  coppice prune runs/thin small.safetensors --compact`,
		Args: cobra.ExactArgs(2),
	}
	addSettings(cmd, append(budget.Settings(), setting.Spread(&spread))...)
	cmd.Flags().BoolVar(&pruner.AllowDisconnected, "allow-disconnected", false, "go on even if no path leads from an input to an output")
	cmd.Flags().BoolVar(&compact, "compact", false, "drop the neurons, and a table's columns, that no longer matter")
	out := newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var budgetErr, spreadErr error
		pruner.Budget, budgetErr = budget.Value()
		pruner.Spread, spreadErr = setting.ParseSpread(spread)
		if err := errors.Join(budgetErr, spreadErr, needs(cmd, !pruner.Budget.IsZero(), "a budget", "spread", "allow-disconnected")); err != nil {
			return check.Usage(err)
		} else if pruner.Budget.IsZero() && !compact {
			return check.Usagef("there is nothing to do: want --density, --mean-degree, --edges, --multiply-adds or --compact")
		}
		net, err := experiment.LoadModel(args[0])
		if err := errors.Join(err, out.check(args[1])); err != nil {
			return err
		}
		if err := pruner.PruneNow(net, 0); err != nil {
			return withCheckpoint(err, "")
		}
		if compact {
			var notes []string
			if net, notes, err = experiment.Compact(net); err != nil {
				return err
			}
			a.showNotes(args[1], notes)
		}
		if err := net.Save(args[1]); err != nil {
			return err
		}
		size := net.Circuit().Size()
		result := map[string]any{"model_file": args[1], "edges": size.Edges, "neurons": size.Neurons, "multiply_adds": size.MultiplyAdds}
		return a.print(result, func(w io.Writer) {
			fmt.Fprintf(w, "wrote %s: %d neurons, %d edges, %d multiply-adds\n", text(args[1]), size.Neurons, size.Edges, size.MultiplyAdds)
		})
	}
	return cmd
}
