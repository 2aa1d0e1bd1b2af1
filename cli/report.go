package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/bench/report"
)

func (a *app) report() *cobra.Command {
	options := report.Options{OnWarning: a.warnOf}
	cmd := &cobra.Command{
		Use:     "report DIR",
		Short:   "Write a sweep's page, tables and figures from the runs that are stored",
		Example: "  coppice bench report sweeps --format png",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&options.Sweep, "name", "", "the sweep to report on (default the one started last)")
	choice(cmd, &options.Format, "format", "of the figures (default svg)", []string{"svg", "png"})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, err := report.Write(cmd.Context(), bench.Store(args[0]), options)
		if err != nil {
			return err
		}
		return a.print(map[string]string{"report": path}, func(w io.Writer) { fmt.Fprintf(w, "report\t%s\n", text(path)) })
	}
	return cmd
}

type sweepResult struct {
	bench.Tally
	Jobs   []string `json:"slurm_jobs,omitempty"`
	Report string   `json:"report,omitempty"`
}

// finishSweep writes the report unless jobs are still queued, and prints the
// result. Then it fails if a run has.
func (a *app) finishSweep(ctx context.Context, store bench.Store, plan *bench.Plan, r sweepResult, queued bool) (err error) {
	if !queued && r.Failed < r.Runs {
		fmt.Fprintln(a.stderr, "writing the report")
		r.Report, err = report.Write(ctx, store, report.Options{Sweep: plan.Name, OnWarning: a.warnOf})
	}
	if r.Failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d runs failed", r.Failed, r.Runs))
	}
	return errors.Join(err, a.print(r, func(w io.Writer) {
		fmt.Fprintf(w, "runs\t%d, of which %d reused and %d failed\n", r.Runs, r.Reused, r.Failed)
		for _, f := range r.Failures {
			fmt.Fprintf(w, "failed\t%s: %s\n", text(f.Label), text(f.Reason))
		}
		const shown = 10
		for _, f := range r.Warnings[:min(shown, len(r.Warnings))] {
			fmt.Fprintf(w, "warning\t%s: %s\n", text(f.Label), text(f.Reason))
		}
		if more := len(r.Warnings) - shown; more > 0 {
			fmt.Fprintf(w, "warnings\t%d more are in the report\n", more)
		}
		if queued {
			fmt.Fprintf(w, "jobs\t%s; when they have ended, run this again for the report\n", strings.Join(r.Jobs, ", "))
		} else if r.Report != "" {
			fmt.Fprintf(w, "report\t%s\n", text(r.Report))
		}
	}))
}
