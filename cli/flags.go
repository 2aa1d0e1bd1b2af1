package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/setting"
)

// choice adds a flag for one of some names, which the help and the shell complete.
func choice(cmd *cobra.Command, value *string, name, help string, names []string) {
	cmd.Flags().StringVar(value, name, "", help+": "+strings.Join(names, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(names, cobra.ShellCompDirectiveDefault)) // the flag exists
}

// positive checks numeric flags whose zero value would silently mean the default.
func positive(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		flag := flags.Lookup(name)
		if value, _ := strconv.ParseFloat(flag.Value.String(), 64); flag.Changed && !(value > 0) {
			return check.Usagef("--%s is %s, want more than 0", name, flag.Value)
		}
	}
	return nil
}

// addSettings gives a command a flag for each of some settings, and checks their values before it runs.
func addSettings(cmd *cobra.Command, settings ...*setting.Setting) {
	for _, s := range settings {
		flag := cmd.Flags().VarPF(s, s.Name, "", s.Usage())
		if s.Subject != "" {
			flag.Annotations = map[string][]string{subjectKey: {string(s.Subject)}}
		}
		if s.Repeats {
			flag.Value = repeated{s}
		}
		flag.DefValue = "0" // which the help leaves out, as the usage has the real one
		if s.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
		if s.Choices != nil {
			_ = cmd.RegisterFlagCompletionFunc(s.Name, cobra.FixedCompletions(s.Choices, cobra.ShellCompDirectiveDefault)) // the flag exists
		}
	}
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := setting.List(settings).Check(); err != nil || earlier == nil {
			return err
		}
		return earlier(cmd, args)
	}
}

// A repeated flag adds to the list that it has been given before.
type repeated struct{ *setting.Setting }

func (r repeated) Set(text string) error {
	if r.Given() && text != "" {
		text = r.String() + "," + text
	}
	return r.Setting.Set(text)
}

// needs refuses some flags unless the command line has what they need.
func needs(cmd *cobra.Command, has bool, what string, names ...string) error {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 && !has {
		return check.Usagef("--%s does not apply: it needs %s", names[i], what)
	}
	return nil
}

// readFlags adds the flags that say how to read a table for a model, and returns their names.
func readFlags(cmd *cobra.Command, o *datasets.ReadOptions) []string {
	settings := append(setting.Dialect(&o.Dialect), setting.PixelMax(&o.PixelMax))
	addSettings(cmd, settings...)
	cmd.Flags().StringVar(&o.Target, "target", "", "the `FILE` of the targets or, in a table of images, the column of the labels")
	return append(settings.Names(), "target")
}

func folderFlags(flags *pflag.FlagSet, f *experiment.Folder) {
	flags.StringVar(&f.Dir, "out", "", "the run folder `DIR` (default a new one under runs/)")
	flags.BoolVar(&f.Resume, "resume", false, "continue the run in --out, with the settings that it has")
	flags.BoolVar(&f.Overwrite, "overwrite", false, "replace the run in --out, once the new one has finished")
}

// checkOwnFolder keeps a command from changing a run that a sweep counts on.
func checkOwnFolder(f experiment.Folder) error {
	if f.Dir != "" && bench.IsStoredRun(f.Dir) {
		return check.Usagef("--out is %s, a run of a sweep: want a copy of that folder, or another", f.Dir)
	}
	return nil
}

// An outputFile is a file that a command makes.
type outputFile struct{ overwrite bool }

func newOutputFile(cmd *cobra.Command) *outputFile {
	out := new(outputFile)
	cmd.Flags().BoolVar(&out.overwrite, "overwrite", false, "replace the output file if it exists")
	return out
}

func (out *outputFile) check(path string) error {
	if files.Exists(path) && !out.overwrite {
		return fmt.Errorf("%s exists: replace it with --overwrite, or choose another name", path)
	}
	return nil
}
