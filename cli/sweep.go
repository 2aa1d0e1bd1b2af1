package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
)

// sweepOptions are the flags of bench run that are not settings of its runs.
type sweepOptions struct {
	runner                 bench.Runner
	slurm                  bench.Slurm
	name, out              string
	tune                   []string
	quick, dryRun, onSlurm bool
}

func (a *app) sweep() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [SPEC.toml]",
		Short: "Run a grid of trainings or evolutions over seeds, and write its report",
		Long: `Run a grid of trainings or evolutions over seeds, and write its report.

The grid comes from a TOML file, or from the flags of coppice train or coppice evolve
with lists of values; flags override the file. Runs that --out already holds are reused.`,
		Example: `  coppice bench run --init glorot,he,lightning --density 0.1,0.02 --seeds 5
  coppice bench run --condition control,severance --generations 1000
  coppice bench run specs/pircher-table-9.toml --slurm --sbatch=--time=30`,
		Args: cobra.MaximumNArgs(1),
	}
	var o sweepOptions
	f := cmd.Flags()
	f.StringVar(&o.out, "out", "sweeps", "the folder `DIR` of all runs and reports")
	f.StringVar(&o.name, "name", "", "of this sweep's report, within --out (default the file's, or sweep)")
	f.StringArrayVar(&o.tune, "tune", nil, "give each variant its best `SETTING=VALUES` on validation, as in rate=0.001,0.01; may be repeated")
	f.BoolVar(&o.quick, "quick", false, "use the smaller settings in the file's table [quick]")
	f.BoolVar(&o.dryRun, "dry-run", false, "list the runs, and do none")
	f.IntVar(&o.runner.Jobs, "jobs", 0, "runs at a time (default one for each core)")
	f.StringVar(&o.runner.Code, "code", "", "a `NAME` for this program's version, to reuse runs after a rebuild (default its hash)")
	f.BoolVar(&o.onSlurm, "slurm", false, "run as Slurm job arrays; all nodes must share --out")
	f.StringArrayVar(&o.slurm.Options, "sbatch", nil, "an `OPTION` to pass on to sbatch; may be repeated")
	f.IntVar(&o.slurm.ArraySize, "array-size", 0, "the most tasks in one job array (default 1000)")
	f.BoolVar(&o.slurm.NoWait, "no-wait", false, "submit the jobs and return")
	grid := gridFlags(f)
	f.SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := o.check(f, len(args) > 0); err != nil {
			return check.Usage(err)
		}
		var sweep bench.Sweep
		if len(args) > 0 {
			if sweep, err = bench.ReadSweep(args[0], o.quick); err != nil {
				return err
			}
		}
		given, err := grid().Spelled()
		if err != nil {
			return err
		}
		sweep.Override(given)
		for _, text := range o.tune {
			key, values, _ := strings.Cut(text, "=")
			if key = strings.ToLower(key); values == "" || given[key] != nil {
				return check.Usagef("--tune is %q, want a setting that is given nowhere else, and its values, as in rate=0.001,0.01", text)
			}
			given[key] = splitValues(values)
			sweep.TuneOver(bench.Grid{key: given[key]})
		}
		sweep.Name = cmp.Or(o.name, sweep.Name)
		return a.runSweep(a.interruptible(cmd), sweep, &o)
	}
	return cmd
}

func (o *sweepOptions) check(f *pflag.FlagSet, hasSpec bool) error {
	switch {
	case o.quick && !hasSpec:
		return errors.New("--quick needs a spec file")
	case !o.onSlurm && slices.ContainsFunc([]string{"sbatch", "array-size", "no-wait"}, f.Changed):
		return errors.New("--sbatch, --array-size and --no-wait need --slurm")
	case o.onSlurm && f.Changed("jobs"):
		return errors.New("--jobs does not apply with --slurm: limit the tasks at a time with --sbatch=--array=%N")
	case slices.ContainsFunc(o.slurm.Options, func(option string) bool { return !strings.HasPrefix(option, "-") }):
		return fmt.Errorf("--sbatch is %q, want options with their values attached, as in --sbatch=--time=30", o.slurm.Options)
	}
	return positive(f, "jobs", "array-size")
}

// gridFlags adds a flag for each setting of a run, and returns a function that reads them.
func gridFlags(f *pflag.FlagSet) func() bench.Grid {
	names := []string{"seeds"}
	f.String("seeds", "", "run each variant with `N` seeds, from --seed up (default 5)")
	for _, s := range bench.Settings() {
		if s.Repeats {
			f.Var(repeated{setting.Of(new(string), s.Name, "")}, s.Name, "")
		} else {
			f.String(s.Name, "", "")
		}
		f.Lookup(s.Name).Hidden, names = true, append(names, s.Name)
		if s.Type() == "bool" {
			f.Lookup(s.Name).NoOptDefVal = "true"
		}
	}
	return func() bench.Grid {
		grid := bench.Grid{}
		for _, name := range names {
			if value := f.Lookup(name).Value.String(); f.Changed(name) && bench.TakesCommas(name, value) {
				grid[name] = []string{value}
			} else if f.Changed(name) {
				grid[name] = splitValues(value)
			}
		}
		return grid
	}
}

// splitValues splits a list at its commas, other than those in the name of a file.
func splitValues(list string) (values []string) {
	for parts := strings.Split(list, ","); len(parts) > 0; {
		n := len(parts)
		for ; n > 1; n-- {
			if _, err := os.Stat(strings.Join(parts[:n], ",")); err == nil {
				break
			}
		}
		values, parts = append(values, strings.TrimSpace(strings.Join(parts[:n], ","))), parts[n:]
	}
	return values
}

func (a *app) runSweep(ctx context.Context, sweep bench.Sweep, o *sweepOptions) error {
	bar, r := a.newProgress(), &o.runner
	defer bar.clear()
	r.Catalog, r.Store, r.Threads, r.Finder = a.catalog, bench.Store(o.out), a.threads, bar.finder()
	plan, err := r.Plan(ctx, sweep)
	if err != nil {
		return err
	}
	if o.dryRun {
		return a.listRuns(r.Store, plan)
	}
	total := len(plan.Runs)
	done := total - len(r.Store.Missing(plan))
	bar.line("%d variants in %d runs, of which %d are stored already", len(plan.Variants), total, done)
	r.OnRun = func(run bench.Run, err error) {
		done++
		if err != nil {
			bar.line("run %d/%d failed: %s: %v", done, total, text(run.Label), err)
		} else {
			bar.line("run %d/%d: %s", done, total, text(run.Label))
		}
		bar.update("runs", int64(done), int64(total))
	}
	var result sweepResult
	if o.onSlurm {
		o.slurm.OnProgress = func(done int) { bar.update("runs", int64(done), int64(total)) }
		result.Tally, result.Jobs, err = r.Submit(ctx, plan, o.slurm)
	} else {
		result.Tally, err = r.Run(ctx, plan)
	}
	bar.clear()
	if err != nil {
		return err
	}
	return a.finishSweep(ctx, r.Store, plan, result, o.slurm.NoWait && result.Jobs != nil)
}

func (a *app) listRuns(store bench.Store, plan *bench.Plan) error {
	type work struct {
		bench.Run
		Stored bool `json:"stored"`
	}
	all := lists.Map(plan.Runs, func(run bench.Run) work { return work{run, store.Done(run.Key)} })
	missing := len(store.Missing(plan))
	return a.print(map[string]any{"runs": len(all), "reused": len(all) - missing, "failed": 0, "work": all}, func(w io.Writer) {
		for _, run := range all {
			state := "to do"
			if run.Stored {
				state = "stored"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\n", run.Key, state, text(run.Label))
		}
		fmt.Fprintf(w, "%d variants in %d runs, %d of them to do\n", len(plan.Variants), len(all), missing)
	})
}

// task is what a Slurm task runs.
func (a *app) task() *cobra.Command {
	return &cobra.Command{
		Use: "task JOB NUMBER", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			number, err := strconv.Atoi(args[1])
			if err != nil {
				return check.Usage(err)
			}
			return (&bench.Runner{Catalog: a.catalog, Threads: a.threads}).Task(a.interruptible(cmd), args[0], number)
		},
	}
}
