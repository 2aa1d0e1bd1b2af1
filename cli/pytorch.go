package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/pytorch"
)

func (a *app) importModel() *cobra.Command {
	var o pytorch.Options
	var dataName string
	cmd := &cobra.Command{
		Use:     "import STATE_DICT MODEL",
		Short:   "Make a model of a PyTorch MLP's state dict in safetensors, pruned or not",
		Example: "  coppice import pruned.safetensors model.safetensors --activation relu --data mnist",
		Args:    cobra.ExactArgs(2),
	}
	choice(cmd, (*string)(&o.Activation), "activation", "what follows each layer but the last", setting.Activations())
	f := cmd.Flags()
	f.BoolVar(&o.Regression, "regression", false, "the outputs are values, not logits")
	f.StringSliceVar(&o.Layers, "layers", nil, "the modules' `NAMES` in order, where the file leaves that open")
	f.Float32Var(&o.Mean, "mean", 0, "what was subtracted from the inputs")
	f.Float32Var(&o.Deviation, "std", 0, "what the inputs were then divided by")
	choice(cmd, &dataName, "data", "the images that it learned from, for eval and predict", datasets.Names())
	out := newOutputFile(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		net, err := pytorch.Import(args[0], o)
		if err = errors.Join(err, out.check(args[1])); err == nil && dataName != "" {
			var data datasets.Data
			if data, err = a.newProgress().finder().Open(cmd.Context(), dataName); err == nil {
				err = net.Accepts(data.Train)
				net.Describe(data)
			}
		}
		if err == nil {
			err = net.Save(args[1])
		}
		if err != nil {
			return err
		}
		in := inspectNetwork(net)
		return a.print(in, in.show)
	}
	return cmd
}

func (a *app) exportModel() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export MODEL STATE_DICT",
		Short:   "Write an MLP as a state dict in safetensors, and print the module that loads it",
		Example: "  coppice export runs/thin for-torch.safetensors",
		Args:    cobra.ExactArgs(2),
	}
	masks := cmd.Flags().Bool("masks", false, "write weight_orig and weight_mask, as torch.nn.utils.prune has them")
	out := newOutputFile(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		net, err := experiment.LoadModel(args[0])
		if err = errors.Join(err, out.check(args[1])); err != nil {
			return err
		}
		module, err := pytorch.Export(args[1], net, *masks)
		if err != nil {
			return err
		}
		return a.print(map[string]string{"file": args[1], "module": module}, func(w io.Writer) { fmt.Fprintln(w, module) })
	}
	return cmd
}
