package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/method"
)

func (a *app) settings() *cobra.Command {
	return &cobra.Command{
		Use:   "settings [METHOD]",
		Short: "List the settings that strategies, initializers and other methods have for --set",
		Example: `  coppice settings rigl
  coppice train --prune rigl --set rigl.every=50`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			all := a.catalog.MethodSettings()
			if len(args) > 0 {
				name := strings.ToLower(args[0])
				if all[name] == nil {
					return check.Usagef("no method %q has settings, want %s", args[0], suggest.OneOf(name, slices.Sorted(maps.Keys(all))))
				}
				all = map[string][]method.Setting{name: all[name]}
			}
			return a.print(all, func(w io.Writer) {
				fmt.Fprintln(w, "setting\tdefault\trange\tmeaning")
				for _, name := range slices.Sorted(maps.Keys(all)) {
					for _, s := range all[name] {
						fmt.Fprintf(w, "%s.%s\t%s\t%s\t%s\n", text(name), s.Name, text(s.Default), text(s.Range), text(s.Help))
					}
				}
			})
		},
	}
}
