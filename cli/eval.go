package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
)

func (a *app) eval() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "eval MODEL",
		Short:   "Score a model file or run folder on a test set",
		Example: "  coppice eval runs/thin/model.safetensors --data mnist",
		Args:    cobra.ExactArgs(1),
	}
	choice(cmd, &name, "data", "a folder of IDX files, or a name (default what the model learned from)", datasets.Names())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		net, err := experiment.LoadModel(args[0])
		if err != nil {
			return err
		}
		if name = cmp.Or(name, net.Info.Data); name == "" {
			return usage(errors.New("the model does not say what it learned from, want --data"))
		}
		bar := a.newProgress()
		data, err := bar.finder().Open(cmd.Context(), name)
		if bar.clear(); err != nil {
			return err
		}
		net.Threads = a.threads
		score, err := net.Evaluate(cmd.Context(), data.Test)
		if err != nil {
			return fmt.Errorf("%s on %s: %w", args[0], name, err)
		}
		result := map[string]any{"data": data.Name, "samples": data.Test.Len(), "test_accuracy": score.Accuracy, "test_loss": score.Loss}
		return a.print(result, func(w io.Writer) {
			fmt.Fprintf(w, "data\t%s, %d test samples\n", data.Name, data.Test.Len())
			fmt.Fprintf(w, "test accuracy\t%.2f%%\ntest loss\t%.4f\n", 100*score.Accuracy, score.Loss)
		})
	}
	return cmd
}
