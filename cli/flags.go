package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coppice-ml/coppice/experiment"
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
			return usage(fmt.Errorf("--%s is %s, want more than 0", name, flag.Value))
		}
	}
	return nil
}

// checkZeros keeps a spec's flag that is given as 0 from meaning its default.
func checkZeros(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		value, zeroErr := experiment.SettingValue(flag.Name, flag.Value.String())
		err = errors.Join(err, zeroErr, flag.Value.Set(value))
	})
	return err
}

func budgetFlags(flags *pflag.FlagSet, b *experiment.Budget, defaultNote string) {
	flags.Float64Var(&b.Density, "density", 0, "budget: the share of possible edges"+defaultNote)
	flags.Float64Var(&b.MeanDegree, "mean-degree", 0, "budget: edges for each neuron, inputs included")
	flags.IntVar(&b.Edges, "edges", 0, "budget: the number of edges")
}

func folderFlags(flags *pflag.FlagSet, f *experiment.Folder) {
	flags.StringVar(&f.Dir, "out", "", "the run folder `DIR` (default a new one under runs/)")
	flags.BoolVar(&f.Resume, "resume", false, "continue the run in --out, with the settings that it has")
	flags.BoolVar(&f.Overwrite, "overwrite", false, "replace the run in --out")
}

// resumeSpec replaces a spec, to which flags are bound, by that of the run that
// is to be resumed, and sets the flags that were given once more.
func resumeSpec[S any](flags *pflag.FlagSet, f experiment.Folder, spec *S, read func(dir string) (S, error)) error {
	if !f.Resume {
		return nil
	}
	if f.Dir == "" {
		return usage(errors.New("--resume needs --out, the folder of the run"))
	}
	given := map[*pflag.Flag]string{}
	flags.Visit(func(flag *pflag.Flag) { given[flag] = flag.Value.String() })
	saved, err := read(f.Dir)
	*spec = saved
	for flag, value := range given {
		err = errors.Join(err, flag.Value.Set(value))
	}
	return err
}

// An outputFile is a file that a command makes.
type outputFile struct{ overwrite bool }

func newOutputFile(cmd *cobra.Command) *outputFile {
	out := new(outputFile)
	cmd.Flags().BoolVar(&out.overwrite, "overwrite", false, "replace the output file if it exists")
	return out
}

func (out *outputFile) check(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !out.overwrite {
		return fmt.Errorf("%s exists: replace it with --overwrite, or choose another name", path)
	}
	return nil
}
