package evo

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/internal/checkpoint"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// The checkpoint is described in docs/formats.md.
const (
	formatName      = "coppice-population"
	formatVersion   = "1"
	checkpointEvery = 10 * time.Second
)

// A record is the part of a checkpoint that is not the agents.
type record struct {
	Settings checkpoint.Settings `json:"settings"`
	Fitness  []float64           `json:"fitness"`
	History  []Generation        `json:"history"`
}

// settings returns what must be the same in a resumed run.
func (r *run) settings() checkpoint.Settings {
	c, b := r.config, r.body
	describe := func(plugIn any) string {
		settings, _ := json.Marshal(plugIn) // one that cannot be encoded goes by its type alone
		return fmt.Sprintf("%T%s", plugIn, settings)
	}
	start, source := b.Graph.Wiring.Rows()
	body := sha256.Sum256(fmt.Append(nil, start, source, b.Graph.Weights, b.Inputs, b.Outputs, b.Activation, b.Bias))
	return checkpoint.Settings{
		"task": describe(r.task), "population": fmt.Sprint(c.Population), "seed": fmt.Sprint(c.Seed),
		"body":          fmt.Sprintf("%d neurons and %d edges (%x)", b.Graph.Len(), r.edges(), body[:4]),
		"mutation rate": fmt.Sprint(c.Rate), "sparsity reward": fmt.Sprint(c.SparsityReward), "selection": describe(c.Selection),
		"list of mutations": fmt.Sprint(lists.Map(c.Mutations, func(m Mutation) string { return describe(m) })),
	}
}

func (r *run) save() error {
	if r.config.Checkpoint == "" || r.agents == nil {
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
	text, err := json.Marshal(record{r.settings(), r.fitness, r.history})
	if err != nil {
		return err
	}
	f := safetensors.New()
	f.Metadata["format"], f.Metadata["version"] = formatName, formatVersion
	safetensors.Put(f, "weights", weights, len(r.agents), r.edges())
	safetensors.Put(f, "severed", severed, len(r.agents), r.edges())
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
	f, err := safetensors.Decode(content)
	if err == nil {
		err = r.restoreRecord(f)
	}
	if err == nil {
		err = r.restoreAgents(f)
	}
	if err != nil {
		return fmt.Errorf("checkpoint %s: %w", path, err)
	}
	return nil
}

func (r *run) restoreRecord(f *safetensors.File) error {
	if format, version := f.Metadata["format"], f.Metadata["version"]; format != formatName || version != formatVersion {
		return fmt.Errorf("the format is %q, version %q, want %q, version %q", format, version, formatName, formatVersion)
	}
	var saved record
	text, err := safetensors.Get[byte](f, "record", safetensors.AnyLength)
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil {
		return err
	}
	if err := r.settings().Check(saved.Settings); err != nil {
		return err
	}
	if len(saved.Fitness) != r.config.Population || len(saved.History) == 0 {
		return fmt.Errorf("it has the fitness of %d agents after %d generations, want %d after at least 1",
			len(saved.Fitness), len(saved.History), r.config.Population)
	}
	if len(saved.History) > r.config.Generations {
		return fmt.Errorf("the number of generations is %d, want at least the %d that the run has", r.config.Generations, len(saved.History))
	}
	r.fitness, r.history = saved.Fitness, saved.History
	return nil
}

func (r *run) restoreAgents(f *safetensors.File) error {
	n, edges := r.config.Population, r.edges()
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
