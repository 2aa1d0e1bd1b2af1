package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/bench/speed"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/serve"
)

func (a *app) benchPredict() *cobra.Command {
	var batch int
	cmd := &cobra.Command{
		Use:   "predict MODEL",
		Short: "Time a model's predictions",
		Long: "Time what a service calls, on one thread and on random rows. MODEL is a run, a model file, or a workload of bench speed.\n" +
			"For a model of sequences, the batch is the frames of one.",
		Example: "  coppice bench predict mlp-300-100-d0.1 --batch 128",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().IntVar(&batch, "batch", 1, "rows in a call")
	measuring := measureFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := measuring()
		if err = errors.Join(err, positive(cmd.Flags(), "batch")); err != nil {
			return err
		}
		if a.threads > 1 {
			return check.Usagef("--threads is %d, want 1: a call runs on its caller's goroutine", a.threads)
		}
		net, err := experiment.LoadModel(args[0])
		if workload, unknown := speed.Find(args[0]); err != nil && unknown == nil {
			net, err = workload.Network(config.Seed)
		}
		if err != nil {
			return err
		}
		var model speed.Predictor
		if model, err = net.Serve(); errors.Is(err, serve.ErrNeedsGorgonia) {
			a.showNotes(args[0], []string{"timed package layers, since package serve cannot run a layer from another package"})
			model, net.Threads = net, 1
		} else if err != nil {
			return err
		}
		g, _ := net.Graph() // which loading has built
		config.IDs = slices.ContainsFunc(g.Nodes, takesIDs)
		results := batch
		if net.TakesSequences() && !net.EveryStep() {
			results = 1
		}
		r, err := speed.MeasureLatency(cmd.Context(), model, batch, results, config)
		if err != nil {
			return err
		}
		return a.print(r, func(w io.Writer) {
			fmt.Fprintf(w, "us_per_call\t%.2f (%.2f to %.2f)\nsamples_per_s\t%.0f\nbatch\t%d\nkernel\t%s\n",
				r.MicrosecondsPerCall, r.Min, r.Max, r.SamplesPerSecond, r.Batch, r.Kernel)
		})
	}
	return cmd
}

// takesIDs reports whether a node refuses fractions.
func takesIDs(n *ops.Node) bool {
	cast, isCast := n.Op.(ops.Cast)
	_, isEmbedding := n.Op.(ops.Embed)
	return isEmbedding || isCast && cast.To == ops.Int64
}

// measureFlags adds the flags of a timing. The function that it returns checks them.
func measureFlags(cmd *cobra.Command) func() (speed.Config, error) {
	var config speed.Config
	var seconds float64
	cmd.Flags().Float64Var(&seconds, "seconds", 0.5, "the length of one measurement")
	cmd.Flags().IntVar(&config.Repeats, "repeats", 5, "measurements after the warm-up")
	cmd.Flags().Uint64Var(&config.Seed, "seed", 1, "decides all randomness")
	return func() (speed.Config, error) {
		config.Window = time.Duration(seconds * float64(time.Second))
		return config, positive(cmd.Flags(), "seconds", "repeats")
	}
}
