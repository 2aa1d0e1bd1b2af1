// Package cli is the coppice command: flags and printing. A program of your own
// gets all of it, with your plug-ins in it, by passing a catalog to [Main].
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
)

// The exit statuses besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Main runs the command line of this process, and exits. In a command that keeps
// checkpoints, the first Ctrl-C or SIGTERM stops the run at one, and a second ends the
// process. Any other command ends at once. The garbage collector is told of the cgroup's limit, and runs sooner than usual.
func Main(catalog experiment.Catalog) {
	limitHeap(memlimit.FromCgroup)
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	a := &app{catalog: catalog, stdout: os.Stdout, stderr: os.Stderr, trapsSignals: true}
	os.Exit(a.run(context.Background(), os.Args[1:]))
}

// interruptible returns the context for work that stops at a checkpoint.
func (a *app) interruptible(cmd *cobra.Command) context.Context {
	if !a.trapsSignals {
		return cmd.Context()
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// Run runs one command line and returns its exit status: 0, 1 for a failure, or
// 2 for wrong usage.
func Run(ctx context.Context, catalog experiment.Catalog, args []string, stdout, stderr io.Writer) int {
	return (&app{catalog: catalog, stdout: stdout, stderr: stderr}).run(ctx, args)
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(a.stderr, "coppice:", err)
	if a.started && !errors.As(err, new(experiment.SpecError)) {
		return exitFailure
	}
	fmt.Fprintf(a.stderr, "See '%s --help'.\n", cmd.CommandPath())
	return exitUsage
}

// An app is what the commands share.
type app struct {
	catalog        experiment.Catalog
	stdout, stderr io.Writer
	json           bool
	threads        int
	trapsSignals   bool
	started        bool // the command line was understood
}

func (a *app) root() *cobra.Command {
	root := group(
		"coppice",
		"Train, prune and evolve sparse neural networks",
		a.train(),
		a.eval(),
		a.predict(),
		a.inspect(),
		a.simulate(),
		a.lesion(),
		a.prune(),
		a.quantize(),
		a.settings(),
		a.importModel(),
		a.exportModel(),
		a.evolve(),
		a.graph(),
		group("bench", "Compare methods, and measure speed", a.sweep(), a.report(), a.speed(), a.benchPredict(), a.task()),
	)
	root.SetUsageFunc(usage)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if own, ok := errors.AsType[experiment.SpecError](err); ok { // which names the flag itself
			return own
		}
		return err
	})
	root.Version = experiment.Version()
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	root.PersistentFlags().IntVar(&a.threads, "threads", 0, "use at most this many cores (default all); results do not depend on it")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		a.started = true
		return check.Usage(errors.Join(kernel.Check(), check.NotNegative("--threads", a.threads)))
	}
	return root
}

// group returns a command that only holds others.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: summary, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
			}
			return fmt.Errorf("unknown command %q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, c := range commands[:min(len(commands), 3)] { // the first example of the first few
		example, _, _ := strings.Cut(c.Example, "\n")
		cmd.Example = strings.TrimPrefix(cmd.Example+"\n"+example, "\n")
	}
	cmd.AddCommand(commands...)
	return cmd
}

// print writes a result as JSON, or as the text that show writes, with its
// tab-separated columns aligned.
func (a *app) print(result any, show func(w io.Writer)) error {
	if a.json {
		return json.NewEncoder(a.stdout).Encode(result)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	show(table)
	return table.Flush()
}
