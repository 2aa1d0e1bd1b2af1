package experiment

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/maze"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/plots"
)

// files returns those that the run may write, besides its record.
func (e *evolution) files() []string {
	_, isMaze := e.env.(*maze.World)
	thins, pictures := !e.NoEssential, !e.options.NoPictures
	names := []string{runs.CheckpointFile, runs.ModelFile, runs.ResultFile, runs.HistoryFile}
	add := func(wanted bool, more ...string) {
		if wanted {
			names = append(names, more...)
		}
	}
	add(thins && !e.isNetwork(), runs.EssentialFile)
	add(thins && e.goal() != nil, runs.SmallestFile)
	add(pictures && thins && !e.isNetwork(), "essential-wiring.png")
	add(pictures && thins && e.goal() != nil, "smallest-wiring.png")
	add(pictures && thins, "front.png")
	add(pictures && isMaze, "path.png", "path.gif")
	add(pictures && e.sweepsWeights(), "weights.png")
	add(pictures, "evolution.png", "wiring.png")
	return names
}

// sweepsWeights reports whether the run scores the agent at many thresholds, which only small, fast ones can afford.
func (e *evolution) sweepsWeights() bool { return !e.isNetwork() && e.inProcess() }

// A study analyzes the best agent of an evolution.
type study struct {
	*evolution
	evolved evo.Result
	result  *EvoResult
}

func (s study) write(ctx context.Context) error {
	best := s.evolved.Best
	err := errors.Join(s.describe(), best.Save(s.folder.Path(runs.ModelFile)), files.ReplaceJSON(s.folder.Path(runs.HistoryFile), s.evolved.History))
	if err != nil {
		return err
	}
	subject, err := evo.NewSubject(s.env, best, s.options.Threads)
	if err != nil {
		return err
	}
	if err := s.draw(ctx, subject); err != nil || s.NoEssential {
		return err
	}
	if !s.isNetwork() {
		if err := s.writeEssential(ctx, subject); err != nil {
			return err
		}
	}
	return s.writeFront(ctx, subject)
}

// weights returns those of the best agent's edges.
func (s study) weights() []float32 {
	return lists.Flat(s.evolved.Best.Circuit().Budgeted(), func(l *graph.Layer) []float32 { return l.Weights })
}

func (s study) describe() error {
	r, weights := s.result, s.weights()
	r.Edges, r.InhibitoryShare = len(weights), (&graph.Layer{Weights: weights}).NegativeShare()
	r.EvolvedValues = trainedValues(s.evolved.Best)
	if known, ok := s.env.(interface{ Optimum() (float64, float64) }); ok {
		r.TrainOptimum, r.ValidationOptimum = known.Optimum()
	}
	if s.isNetwork() {
		return nil
	}
	body, err := evo.BodyOf(s.evolved.Best)
	if err == nil {
		r.InputNeurons, r.OutputNeurons = lists.Map(body.Inputs, body.Graph.Name), lists.Map(body.Outputs, body.Graph.Name)
	}
	return err
}

func (s study) draw(ctx context.Context, subject *evo.Subject) error {
	if s.options.NoPictures {
		return nil
	}
	optimum := evo.Outcome{Training: s.result.TrainOptimum, Validation: s.result.ValidationOptimum}
	return errors.Join(
		plots.Evolution(s.folder.Path("evolution.png"), s.evolved, optimum, !s.isGenetic()),
		s.drawWeights(ctx, subject, s.weights()),
		s.drawWalk(subject),
		s.drawWiring(ctx, "wiring.png", s.evolved.Best),
	)
}

func (s study) writeEssential(ctx context.Context, subject *evo.Subject) error {
	net, err := subject.Essential(ctx, s.options.OnEssential)
	if err != nil {
		return fmt.Errorf("the search for essential edges, which --no-essential skips: %w", err)
	}
	if subject, err = evo.NewSubject(s.env, net, s.options.Threads); err != nil {
		return err
	}
	outcome, err := subject.Outcome(ctx)
	s.result.Essential, s.result.EssentialEdges = &outcome, net.Circuit().Size().Edges
	if err = errors.Join(err, net.Save(s.folder.Path(runs.EssentialFile))); err != nil {
		return err
	}
	return s.drawWiring(ctx, "essential-wiring.png", net)
}

func (s study) writeFront(ctx context.Context, subject *evo.Subject) (err error) {
	r := s.result
	if r.Front, err = subject.Front(ctx, s.options.OnEssential); err != nil {
		return fmt.Errorf("the front of score against edges, which --no-essential skips: %w", err)
	}
	if len(r.Front) == 1 && r.Edges > 0 {
		s.notes.add("the agent is not thinned, since on the training episodes it does no better than one without edges")
		r.Notes = s.notes.lines
	}
	if !s.options.NoPictures {
		if err := plots.Front(s.folder.Path("front.png"), r.Front, r.Goal, r.ValidationEpisodes > 0); err != nil {
			return err
		}
	}
	for i, p := range r.Front {
		if r.Goal != nil && p.Validation >= *r.Goal {
			r.Smallest = &r.Front[i]
		}
	}
	if r.Smallest == nil {
		return s.forgetSmallest()
	}
	return errors.Join(r.Smallest.Network.Save(s.folder.Path(runs.SmallestFile)), s.drawWiring(ctx, "smallest-wiring.png", r.Smallest.Network))
}

// forgetSmallest removes what the run may have written for another goal.
func (s study) forgetSmallest() (err error) {
	for _, name := range []string{runs.SmallestFile, "smallest-wiring.png"} {
		if slices.Contains(s.folder.Record.Files, name) {
			err = errors.Join(err, files.Remove(s.folder.Path(name)))
		}
	}
	return err
}

func (s study) drawWeights(ctx context.Context, subject *evo.Subject, weights []float32) error {
	if !s.sweepsWeights() {
		return nil
	}
	largest := 1e-9
	for _, w := range weights {
		largest = max(largest, math.Abs(float64(w)))
	}
	thresholds := floats.Span(make([]float64, 64), 0, largest)
	outcomes, err := subject.Sweep(ctx, thresholds)
	if err != nil {
		return err
	}
	return plots.Weights(s.folder.Path("weights.png"), weights, thresholds, outcomes)
}

func (s study) drawWiring(ctx context.Context, name string, net *layers.Network) error {
	if s.options.NoPictures {
		return nil
	}
	g, err := diagramOf(net, s.env.Task())
	if err != nil {
		return err
	}
	return plots.Wiring(ctx, s.folder.Path(name), g, undrawn(net)...)
}

// drawWalk shows the agent in a maze that neither training nor validation has used.
func (s study) drawWalk(subject *evo.Subject) error {
	world, ok := s.env.(*maze.World)
	if !ok {
		return nil
	}
	walk := world.Walk(world.Task().Training + world.Task().Validation)
	if _, err := subject.Play(walk); err != nil {
		return err
	}
	return errors.Join(plots.Path(s.folder.Path("path.png"), walk), plots.Animation(s.folder.Path("path.gif"), walk))
}
