package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/experiment"
)

type quantizedModel struct {
	ModelFile string `json:"model_file"`
	experiment.Changed
}

func (a *app) quantize() *cobra.Command {
	var spec experiment.Spec
	cmd := &cobra.Command{
		Use:   "quantize MODEL OUTPUT",
		Short: "Make a model serve in integers of 8 bits, which is faster and a little less exact",
		Example: `  coppice quantize runs/thin int8.safetensors --data mnist
  coppice quantize imported.safetensors int8.safetensors --data inputs.npz`,
		Args: cobra.ExactArgs(2),
	}
	addSettings(cmd, spec.QuantizeSettings(a.catalog)...)
	listFirst(cmd, "data")
	out := newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := out.check(args[1]); err != nil {
			return err
		}
		q, bar := quantizedModel{ModelFile: args[1]}, a.newProgress()
		spec.Start = args[0]
		q.Changed, err = a.catalog.Quantize(a.interruptible(cmd), spec, experiment.Options{Threads: a.threads, Finder: bar.finder()})
		if bar.clear(); err != nil {
			return withCheckpoint(err, "")
		}
		a.showNotes(q.ModelFile, q.Notes)
		if err := q.Net.Save(q.ModelFile); err != nil {
			return err
		}
		return a.print(q, func(w io.Writer) {
			fmt.Fprintf(w, "wrote %s\n", text(q.ModelFile))
			showChange(w, q.Changed, "quantizing")
		})
	}
	return cmd
}
