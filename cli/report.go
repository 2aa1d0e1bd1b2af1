package cli

import (
	"context"

	"github.com/coppice-ml/coppice/bench"
)

type sweepResult struct {
	bench.Tally
	Jobs []string `json:"slurm_jobs,omitempty"`
}

func (a *app) finishSweep(context.Context, bench.Store, *bench.Plan, sweepResult, bool) error {
	return nil
}
