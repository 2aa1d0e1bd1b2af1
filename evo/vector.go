package evo

import (
	"context"
	"fmt"

	"github.com/coppice-ml/coppice/internal/lists"
)

// A Vectorizer is an [Environment] that steps many episodes with one call, as one in another process does.
type Vectorizer interface {
	// Vector starts an episode for each number, which may repeat. The context holds until they are closed.
	Vector(ctx context.Context, numbers []int) (Vector, error)
}

// A Vector is like an [Episode], for several that go by their places in the list of numbers, and end each in its own time.
type Vector interface {
	Observe(episode int, inputs []float32)
	// Act takes the outputs for those that still run, one episode after another, and marks the ones that end.
	Act(episodes []int, outputs []float32, done []bool) error
	Score(episode int) float64
	Close()
}

func vectorOf(ctx context.Context, env Environment, numbers []int) (Vector, error) {
	if v, ok := env.(Vectorizer); ok {
		return v.Vector(ctx, numbers)
	}
	return &separate{numbers: numbers, episodes: lists.Map(numbers, env.Episode)}, nil
}

// separate is the vector of any environment's episodes.
type separate struct {
	numbers  []int
	episodes []Episode
	step     int
}

func (s *separate) Observe(episode int, inputs []float32) { s.episodes[episode].Observe(inputs) }
func (s *separate) Score(episode int) float64             { return s.episodes[episode].Score() }
func (*separate) Close()                                  {}

func (s *separate) Act(episodes []int, outputs []float32, done []bool) (err error) {
	s.step++
	width := len(outputs) / len(episodes)
	for i, e := range episodes {
		if done[i], err = s.episodes[e].Act(outputs[i*width:][:width:width]); err != nil {
			return fmt.Errorf("episode %d, step %d: %w", s.numbers[e], s.step, err)
		}
	}
	return nil
}
