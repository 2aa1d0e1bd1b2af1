package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coppice-ml/coppice/internal/setting"
)

const (
	subjectKey = "subject" // of the annotation that has a flag's heading
	helpWidth  = 120
	// fewFlags is the most that the help shows as one list.
	fewFlags = 15
)

// listFirst moves the flags that most runs need out of their subjects, to the top of the help.
func listFirst(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		delete(cmd.Flags().Lookup(name).Annotations, subjectKey)
	}
}

// usage writes how to call a command, with its flags by subject.
func usage(cmd *cobra.Command) error {
	text := "Usage:\n  " + cmd.UseLine() + "\n"
	if cmd.HasAvailableSubCommands() {
		text += "  " + cmd.CommandPath() + " COMMAND\n"
	}
	if cmd.HasExample() {
		text += "\nExamples:\n" + cmd.Example + "\n"
	}
	if cmd.HasAvailableSubCommands() {
		text += "\nCommands, each with its own --help:\n"
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			text += fmt.Sprintf("  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
		}
	}
	bySubject := flagsBySubject(cmd)
	for _, subject := range slices.Insert(setting.Subjects(), 0, mainFlags) {
		if flags := bySubject[subject]; flags != nil {
			text += fmt.Sprintf("\n%s:\n%s", subject, flags.FlagUsagesWrapped(helpWidth))
		}
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), text)
	return err
}

// mainFlags heads those without a subject.
const mainFlags setting.Subject = "Flags"

func flagsBySubject(cmd *cobra.Command) map[setting.Subject]*pflag.FlagSet {
	var shown []pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			shown = append(shown, *flag)
		}
	})
	bySubject := map[setting.Subject]*pflag.FlagSet{}
	for _, flag := range shown {
		subject := mainFlags
		if own := flag.Annotations[subjectKey]; own != nil && len(shown) > fewFlags {
			subject = setting.Subject(own[0])
		}
		if bySubject[subject] == nil {
			bySubject[subject] = &pflag.FlagSet{}
		}
		bySubject[subject].AddFlag(&flag)
	}
	return bySubject
}
