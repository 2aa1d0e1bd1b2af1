package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/bench/speed"
	"github.com/coppice-ml/coppice/internal/check"
)

func (a *app) speed() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "speed WORKLOAD",
		Short: "Time the training step on a fixed workload",
		Long: `Time the step that training runs, on random data.

--model-cores cuts the work as for so many threads, and times each piece on one core. It then deals the pieces out, and
adds 1 µs for each parallel loop. It knows nothing of caches or of the memory's bandwidth, so real speed-ups are lower.

The workloads:

  ` + strings.Join(speed.Workloads(), "\n  "),
		Example:   "  coppice bench speed mlp-300-100-d0.1 --threads 2",
		Args:      cobra.ExactArgs(1),
		ValidArgs: speed.Workloads(),
	}
	measuring, cores := measureFlags(cmd), 0
	cmd.Flags().IntVar(&cores, "model-cores", 0, "run on one core, and estimate from the times of all pieces how this many would do")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := measuring()
		if err = errors.Join(err, check.Usage(check.NotNegative("--model-cores", cores))); err != nil {
			return err
		}
		if cores > 0 && a.threads != 0 {
			return check.Usagef("--threads is %d, want none with --model-cores, which has a thread for each core", a.threads)
		}
		workload, err := speed.Find(args[0])
		if err != nil {
			return check.Usage(err)
		}
		config.Threads, config.Cores = a.threads, cores
		r, err := workload.Measure(cmd.Context(), config)
		if err != nil {
			return err
		}
		return a.print(r, func(w io.Writer) {
			switch m := r.Model; {
			case m != nil:
				fmt.Fprintf(w, "%s: a step takes %.0f µs on one core, %.1f%% of it serial, and its longest piece %.0f µs; "+
					"with 1 µs for each parallel loop, %d cores would be %.1f times as fast\n",
					r.Workload, m.Step, 100*m.SerialShare, m.LongestPiece, m.Cores, m.SpeedUp)
			case r.MsPerGeneration > 0:
				fmt.Fprintf(w, "%s: %.1f ms a generation on %d threads, %s kernels\n", r.Workload, r.MsPerGeneration, r.Threads, r.Kernel)
			default:
				fmt.Fprintf(w, "%s: %.0f samples/s (%.0f to %.0f) on %d threads, %s kernels\n",
					r.Workload, r.SamplesPerSecond, r.Min, r.Max, r.Threads, r.Kernel)
			}
		})
	}
	return cmd
}
