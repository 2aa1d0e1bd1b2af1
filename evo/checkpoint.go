package evo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/internal/checkpoint"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// The checkpoint is described in docs/formats.md.
const (
	formatName      = "coppice-population"
	formatVersion   = "1"
	startName       = "start"
	checkpointEvery = 10 * time.Second
)

// A record is the part of a checkpoint that is not the agents.
type record struct {
	Settings checkpoint.Settings `json:"settings"`
	Fitness  []float64           `json:"fitness"`
	History  []Generation        `json:"history"`
	Search   *es.State           `json:"search,omitempty"`
	Tries    *tries              `json:"tries,omitempty"`
	Observed moments             `json:"observed,omitempty"`
	Widest   float64             `json:"widest_deviation,omitempty"`
	Pruner   json.RawMessage     `json:"pruner,omitempty"`
}

// settings returns what must be the same in a resumed run.
func (r *run) settings() checkpoint.Settings {
	c := r.config
	describe := func(plugIn any) string {
		settings, _ := json.Marshal(plugIn) // one that cannot be encoded goes by its type alone
		return fmt.Sprintf("%T%s", plugIn, settings)
	}
	s := checkpoint.Settings{
		"task": describe(r.task), "population": fmt.Sprint(c.Population), "seed": fmt.Sprint(c.Seed), "body": r.fingerprint(),
		"mutation rate": fmt.Sprint(c.Rate), "sparsity reward": fmt.Sprint(c.SparsityReward), "selection": describe(c.Selection),
		"list of mutations": fmt.Sprint(lists.Map(c.Mutations, func(m Mutation) string { return describe(m) })),
		"method":            "genetic", "number of fresh episodes": fmt.Sprint(c.Episodes), "normalization": fmt.Sprint(c.Normalize),
		"pruning": fmt.Sprint(c.Pruner != nil), signsSetting: fmt.Sprint(r.genome().signs != nil),
	}
	if c.Method != nil {
		s["method"] = describe(c.Method)
	}
	return s
}

const signsSetting = "keeping of signs"

// unnamedSettings are those of a checkpoint that does not name them.
var unnamedSettings = checkpoint.Settings{
	"method": "genetic", "number of fresh episodes": "0", "normalization": "false", "pruning": "false", signsSetting: "false",
}

func (r *run) save() error {
	if r.config.Checkpoint == "" || r.history == nil {
		return nil
	}
	var weights, genes []float32
	var severed []byte
	for _, a := range r.agents {
		weights, genes = append(weights, a.Weights...), append(genes, a.Rate, a.Threshold)
		for _, s := range a.Severed {
			severed = append(severed, 0)
			if s {
				severed[len(severed)-1] = 1
			}
		}
	}
	f, saved := safetensors.New(), record{
		Settings: r.settings(),
		Fitness:  r.fitness,
		History:  r.history,
		Search:   r.search,
		Tries:    r.tries,
		Observed: r.observed,
		Widest:   r.widest,
	}
	if r.thin != nil {
		thin, err := r.thin.Snapshot(nil)
		if err != nil {
			return err
		}
		if saved.Pruner, err = r.config.Pruner.MarshalBinary(); err != nil {
			return err
		}
		safetensors.Put(f, "pruned", thin)
	}
	if w, ok := r.anatomy.(*whole); ok {
		safetensors.Put(f, startName, w.file)
	}
	text, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	f.Metadata["format"], f.Metadata["version"] = formatName, formatVersion
	safetensors.Put(f, "weights", weights, len(r.agents), r.genome().genes)
	safetensors.Put(f, "severed", severed, len(r.agents), r.genome().genes)
	safetensors.Put(f, "genes", genes, len(r.agents), 2)
	safetensors.Put(f, "record", text)
	content, err := f.Encode()
	if err != nil {
		return err
	}
	return files.Replace(r.config.Checkpoint, content)
}

// resume loads the checkpoint, if there is one.
func (r *run) resume() error {
	path := r.config.Checkpoint
	content, err := checkpoint.Open(path, r.config.Resume)
	if content == nil || err != nil {
		return err
	}
	if err := r.restore(content); err != nil {
		return fmt.Errorf("checkpoint %s: %w", path, err)
	}
	return nil
}

func decodeCheckpoint(content []byte) (f *safetensors.File, saved record, err error) {
	if f, err = safetensors.Decode(content); err != nil {
		return nil, saved, err
	}
	if format, version := f.Metadata["format"], f.Metadata["version"]; format != formatName || version != formatVersion {
		return nil, saved, fmt.Errorf("the format is %q, version %q, want %q, version %q",
			format, version, formatName, formatVersion)
	}
	text, err := safetensors.Get[byte](f, "record", safetensors.AnyLength)
	err = cmp.Or(err, json.Unmarshal(text, &saved))
	return f, saved, err
}

// SavedSteps returns the Steps of the task in a checkpoint, or 0 if there is no such file.
func SavedSteps(path string) (int, error) {
	content, err := checkpoint.Open(path, true)
	if content == nil || err != nil {
		return 0, err
	}
	var task Task
	_, saved, err := decodeCheckpoint(content)
	if err == nil {
		err = json.Unmarshal([]byte(strings.TrimPrefix(saved.Settings["task"], fmt.Sprintf("%T", task))), &task)
	}
	if err != nil {
		return 0, fmt.Errorf("checkpoint %s: %w", path, err)
	}
	return task.Steps, nil
}

func (r *run) restore(content []byte) error {
	f, saved, err := decodeCheckpoint(content)
	if err != nil {
		return err
	}
	if err := cmp.Or(r.checkSettings(saved.Settings), r.checkNetwork(f)); err != nil {
		return err
	}
	agents := r.config.Population
	if r.config.Method != nil {
		agents = 1
	}
	if len(saved.Fitness) != agents || len(saved.History) == 0 {
		return fmt.Errorf("it has the fitness of %d agents after %d generations, want %d after at least 1",
			len(saved.Fitness), len(saved.History), agents)
	}
	if len(saved.History) > r.config.Generations {
		return fmt.Errorf("the number of generations is %d, want at least the %d that the run has", r.config.Generations, len(saved.History))
	}
	r.fitness, r.history, r.widest = saved.Fitness, saved.History, saved.Widest
	return cmp.Or(
		r.restoreSearch(saved.Search),
		r.restoreTries(saved.Tries),
		r.restoreObserved(saved.Observed),
		r.restorePruning(f, saved.Pruner),
		r.restoreAgents(f),
	)
}

func (r *run) checkSettings(saved checkpoint.Settings) error {
	all := maps.Clone(unnamedSettings)
	maps.Copy(all, saved)
	if b, ok := r.anatomy.(*bare); ok && all[signsSetting] == "false" { // a run that has let its signs go cannot get them back
		b.body.KeepSigns, b.genes.signs = false, nil
	}
	if _, ok := r.anatomy.(*whole); ok { // the second release added a checksum of a file in its own format
		all["body"], _, _ = strings.Cut(all["body"], " (")
	}
	settings := r.settings()
	return cmp.Or(checkpoint.Settings{"task": settings["task"]}.Check(all), settings.Check(all)) // as a new task also changes the body
}

// checkNetwork compares a whole network with the one in a checkpoint. Those of the second release have none.
func (r *run) checkNetwork(f *safetensors.File) error {
	w, isWhole := r.anatomy.(*whole)
	if !isWhole || !f.Has(startName) {
		return nil
	}
	file, err := safetensors.Get[byte](f, startName, safetensors.AnyLength)
	if err != nil {
		return err
	}
	return w.checkStart(file)
}

func (r *run) restoreSearch(s *es.State) error {
	if r.config.Method == nil {
		return nil
	}
	if r.search = s; s == nil || len(s.Mean) != len(r.evolving) {
		return fmt.Errorf("it lacks the %d numbers of the search", len(r.evolving))
	}
	return nil
}

// restoreTries takes nil for a search that began without restarts, which goes on so.
func (r *run) restoreTries(t *tries) error {
	if r.tries = t; t == nil {
		return nil
	}
	observed := 0
	if r.config.Normalize {
		observed = len(newMoments(len(r.task.Inputs)))
	}
	if !r.config.restarts() || t.Best != nil && (len(t.Best.Weights) != r.genome().genes || len(t.Best.Observed) != observed) {
		return errors.New("its earlier tries do not fit the search")
	}
	return nil
}

func (r *run) restoreObserved(m moments) error {
	if !r.config.Normalize {
		return nil
	}
	if r.observed = m; len(m) != len(newMoments(len(r.task.Inputs))) || m[0] < 1 {
		return fmt.Errorf("it lacks the sums of the %d inputs", len(r.task.Inputs))
	}
	r.normalize(nil)
	return nil
}

func (r *run) restorePruning(f *safetensors.File, state []byte) error {
	if r.config.Pruner == nil {
		return nil
	}
	snapshot, err := safetensors.Get[byte](f, "pruned", safetensors.AnyLength)
	if err != nil {
		return err
	}
	if r.thin, err = r.unpruned(); err != nil {
		return err
	}
	if err := r.thin.Restore(snapshot, nil); err != nil {
		return err
	}
	return cmp.Or(r.config.Pruner.UnmarshalBinary(state), r.followPruning())
}

func (r *run) restoreAgents(f *safetensors.File) error {
	n, edges := len(r.fitness), r.genome().genes
	weights, err1 := safetensors.Get[float32](f, "weights", n*edges)
	severed, err2 := safetensors.Get[byte](f, "severed", n*edges)
	genes, err3 := safetensors.Get[float32](f, "genes", 2*n)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	r.agents = make([]Agent, n)
	for i := range r.agents {
		r.agents[i] = Agent{
			Weights: slices.Clone(weights[i*edges:][:edges]), Rate: genes[2*i], Threshold: genes[2*i+1],
			Severed: lists.Map(severed[i*edges:][:edges], func(b byte) bool { return b != 0 }),
		}
	}
	return nil
}
