package experiment

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
)

// This file changes a trained model by a look at some samples, as pruning and quantizing do.

// dataSettings are those that say what the samples are.
const dataSettings = "data target test test-target pixel-max accept-unseen header no-header separator decimal"

// Changed is the outcome of [Catalog.Prune] or [Catalog.Quantize].
type Changed struct {
	Net *layers.Network `json:"-"`
	// Before and After are the scores on the data's test set, or nil without data or targets.
	Before *evaluation.Report `json:"before,omitempty"`
	After  *evaluation.Report `json:"after,omitempty"`
	// Drift stands in for those if the data has no targets.
	Drift *evaluation.Drift `json:"drift,omitempty"`
	Remarks
}

// A change returns what it makes of a network, which may be that network itself.
type change func(net *layers.Network, set *datasets.Set, seed uint64) (*layers.Network, error)

// changeOnData applies a change to the model that a spec starts from, with the training samples of its data.
func (c Catalog) changeOnData(ctx context.Context, s Spec, options Options, apply change) (p Changed, err error) {
	if err := checkUnambiguous(s); err != nil {
		return p, err
	}
	// With the epochs given, no test row is taken for a validation set that the model lacks.
	r := c.newResolver(ctx, Spec{Start: s.Start, Data: s.Data, Table: s.Table, Seed: s.Seed, Epochs: 1}, options)
	r.keepsClasses = true
	if err := r.settings().Resolve(setting.RefuseUnused); err != nil {
		return r.changeUntested(apply, err)
	}
	net, data := r.earlier, r.data
	p.Notes, net.Threads = r.notes.lines, options.Threads
	if err := r.changeLoss(net); err != nil {
		return p, err
	}
	score := func(net *layers.Network) (*evaluation.Report, error) {
		report, err := evaluation.Of(ctx, net, net.Info.Read.Unseen(data.Test).Set)
		return &report, err
	}
	if p.Before, err = score(net); err != nil {
		return p, err
	}
	set, _ := data.Train.SplitBy(net.Info.SplitsOf(data))
	if p.Net, err = apply(net, cmp.Or(set, data.Train), r.Seed); err != nil {
		return p, err
	}
	if data.Schema != nil { // so that no later test takes its rows for new ones
		p.Net.Describe(data)
	}
	p.After, err = score(p.Net)
	return p, err
}

// checkUnambiguous loads the model. If that normalizes its features, it refuses an array with the name of the graph's own input.
func checkUnambiguous(s Spec) error {
	net, err := LoadModel(s.Start)
	if err != nil {
		return err
	}
	imported, _ := net.Source()
	if imported == nil || imported.Deviation == nil || files.FormatOfName(s.Data) != files.NumPyArchive {
		return nil
	}
	archive, err := zip.OpenReader(s.Data)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Data, err)
	}
	defer archive.Close()
	name := imported.Inputs[0].Name
	if !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == name+".npy" }) {
		return nil
	}
	return check.Usagef("%s: the array %q may be the graph's own input, as for --raw, or features that the model's --mean and --std are yet "+
		"to normalize: want such features under another name, or a model that was imported without those flags", s.Data, name)
}

// changeUntested goes by the rows of a file that cannot be trained and tested on, for some reason: it may lack targets, or
// test rows. If it lacks the features too, that reason is the error.
func (r *resolver) changeUntested(apply change, reason error) (p Changed, err error) {
	if r.earlier == nil || !r.isTable() || r.Targets != "" {
		return p, reason
	}
	o := datasets.ReadOptions{Dialect: r.Table.Dialect, PixelMax: r.PixelMax, AcceptUnseen: r.AcceptUnseen}
	rows, err := datasets.ReadRows(r.ctx, r.earlier.Schema(), r.Data, o)
	if err != nil {
		return p, reason
	}
	set, kind := rows.Set, "without"
	if labeled, err := datasets.ReadTest(r.ctx, r.earlier.Schema(), r.Data, o); err == nil && labeled.Len() == rows.Len() {
		set, kind = labeled.Set, "with their"
	}
	set = r.earlier.Info.Schema.WithoutHeldOut(set)
	if set == nil {
		return p, fmt.Errorf("%s has only rows that the model has held out: want training rows, or new ones", r.Data)
	}
	p.Notes = append(rows.Notes, fmt.Sprintf("took %d rows %s targets, and has no test to score (%v)", set.Len(), kind, reason))
	r.earlier.Threads = r.options.Threads
	before, err := evaluation.Remember(r.ctx, r.earlier, rows.Set)
	if err != nil {
		return p, err
	}
	if p.Net, err = apply(r.earlier, set, r.Seed); err != nil {
		return p, err
	}
	p.Drift, err = before.DriftOf(r.ctx, p.Net)
	return p, err
}
