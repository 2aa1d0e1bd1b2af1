package experiment

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/internal/table"
	"github.com/coppice-ml/coppice/layers"
)

// This file has what a model knows of the data that it has learned from.

// Unseen returns the test images that a model has not learned from in a table.
func Unseen(net *layers.Network, images *datasets.Set) samples.Test {
	if !net.Info.Images || net.Info.Schema == nil {
		return samples.Test{Rows: samples.Rows{Set: images}}
	}
	return net.Info.Schema.Unseen(samples.Rows{Set: images})
}

// OtherClasses returns a note if a model knows its outputs by other names than a set has for its classes.
func OtherClasses(net *layers.Network, set *datasets.Set) []string {
	known, given := net.Info.Classes, set.Classes()
	if known == nil || given == nil || slices.EqualFunc(known, given, strings.EqualFold) {
		return nil
	}
	return []string{fmt.Sprintf("the model's classes %s are taken, in that order, for %s", suggest.Some(known), suggest.Some(given))}
}

// SchemaOf returns a model's schema. For a model of images, its history covers the named sets that
// the model has learned from, as far as they are on this machine; the notes name the others.
func SchemaOf(ctx context.Context, net *layers.Network) (schema *samples.Schema, notes []string) {
	schema, names := net.Schema(), slices.Sorted(maps.Keys(net.Info.Learned))
	if !net.Info.Images {
		return schema, nil
	}
	if names == nil && net.Info.Schema == nil { // it is imported, or of format 1
		names = []string{net.Info.Data}
	}
	for _, name := range names {
		if slices.Contains(datasets.Names(), name) {
			if data, err := (datasets.Finder{Offline: true}).Open(ctx, name); err == nil {
				schema = schema.Recall(data.Train, net.Info.Learned[name])
				continue
			}
		}
		note := fmt.Sprintf("the model has learned from %q, which is not at hand, so rows that come from there are not recognized", name)
		notes = append(notes, note)
	}
	return schema, notes
}

// TestData returns the name or path of the data that a model is tested on, or "" if that is
// unknown, and how its run read it. A model file keeps no paths, but the run folder around it does.
func TestData(modelPath string, net *layers.Network) (string, datasets.ReadOptions) {
	s := earlierData(modelPath, net)
	if !s.isOwn() {
		return s.Data, datasets.ReadOptions{}
	}
	o := datasets.ReadOptions{Dialect: s.Table.Dialect, PixelMax: s.PixelMax}
	if targets := table.SplitNames(s.Targets); len(targets) == 1 {
		o.Target = targets[0]
	}
	o.Target = cmp.Or(s.TestTarget, o.Target)
	return cmp.Or(s.Test, s.Data), o
}

// earlierData returns a spec with the data that a model has learned from, as far as that is known.
func earlierData(modelPath string, net *layers.Network) Spec {
	for _, dir := range []string{modelPath, filepath.Dir(modelPath)} {
		if s := (Spec{}); runs.ReadRecipe(dir, runs.Train, &s) == nil && isNameOf(s.Data, net.Info.Data) {
			return s
		}
	}
	if slices.Contains(datasets.Names(), net.Info.Data) {
		return Spec{Data: net.Info.Data}
	}
	return Spec{}
}

// isNameOf reports whether some data has a name. That of IDX files may be their prefix or their folder's.
func isNameOf(data, name string) bool {
	prefixed, _ := fs.Glob(os.DirFS(data), name+"[-_]*ubyte*")
	return filepath.Base(data) == name || prefixed != nil ||
		datasets.IsIDX(data) && (strings.HasPrefix(strings.ToLower(filepath.Base(data)), name) || filepath.Base(filepath.Dir(data)) == name)
}

// mayKnow reports whether a model has learned from some data, or does not say.
func mayKnow(net *layers.Network, data string) bool {
	return net.Info.Data == "" || isNameOf(data, net.Info.Data) || net.Info.Learned[data] != nil
}
