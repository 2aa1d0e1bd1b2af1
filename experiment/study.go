package experiment

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/maze"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/plots"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/layers"
)

func (e *evolution) files() []string {
	_, isMaze := e.env.(*maze.World)
	return runs.EvolutionFiles(!e.NoEssential, !e.options.NoPictures, isMaze)
}

// A study analyzes the best agent of an evolution.
type study struct {
	folder  *runs.Open
	env     evo.Environment
	evolved evo.Result
	result  *EvoResult
}

func (s study) write(ctx context.Context, essential bool, options Options) error {
	best, r := s.evolved.Best, s.result
	layer := best.Circuit().Layers[0]
	r.Edges, r.InhibitoryShare = layer.Wiring.Len(), layer.NegativeShare()
	body, err := evo.BodyOf(best)
	if err != nil {
		return err
	}
	r.InputNeurons, r.OutputNeurons = lists.Map(body.Inputs, body.Graph.Name), lists.Map(body.Outputs, body.Graph.Name)
	if known, ok := s.env.(interface{ Optimum() (float64, float64) }); ok {
		r.TrainOptimum, r.ValidationOptimum = known.Optimum()
	}
	subject, err := evo.NewSubject(s.env, best, options.Threads)
	err = errors.Join(err, best.Save(s.folder.Path(runs.ModelFile)), files.ReplaceJSON(s.folder.Path(runs.HistoryFile), s.evolved.History))
	if err != nil {
		return err
	}
	if !options.NoPictures {
		optimum := evo.Outcome{Training: r.TrainOptimum, Validation: r.ValidationOptimum}
		err = errors.Join(
			plots.Evolution(s.folder.Path("evolution.png"), s.evolved.History, optimum),
			s.drawWeights(ctx, subject, layer.Weights),
			s.drawWalk(subject),
			s.drawWiring(ctx, "wiring.png", best),
		)
	}
	if err != nil || !essential {
		return err
	}
	return s.writeEssential(ctx, subject, options)
}

func (s study) writeEssential(ctx context.Context, subject *evo.Subject, options Options) error {
	net, err := subject.Essential(ctx, options.OnEssential)
	if err != nil {
		return fmt.Errorf("the search for essential edges, which --no-essential skips: %w", err)
	}
	if subject, err = evo.NewSubject(s.env, net, options.Threads); err != nil {
		return err
	}
	outcome, err := subject.Outcome(ctx)
	s.result.Essential, s.result.EssentialEdges = &outcome, net.Circuit().Size().Edges
	if err = errors.Join(err, net.Save(s.folder.Path(runs.EssentialFile))); err != nil || options.NoPictures {
		return err
	}
	return s.drawWiring(ctx, "essential-wiring.png", net)
}

func (s study) drawWeights(ctx context.Context, subject *evo.Subject, weights []float32) error {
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
	body, err := evo.BodyOf(net)
	if err != nil {
		return err
	}
	g, err := diagram(body, s.env.Task())
	if err != nil {
		return err
	}
	return plots.Wiring(ctx, s.folder.Path(name), g)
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
