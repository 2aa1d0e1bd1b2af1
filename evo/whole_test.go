package evo_test

import (
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evo"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/models"
)

// A quiz shows a row at each step, and scores the last answer.
type quiz struct {
	rows    [][]float32
	answers []int
}

func (q quiz) Task() evo.Task {
	return evo.Task{Name: "quiz", Inputs: []string{"a", "b"}, Outputs: []string{"x", "y", "z"}, Steps: models.DefaultSteps, Training: len(q.rows)}
}
func (q quiz) Episode(i int) evo.Episode { return &question{row: q.rows[i], answer: q.answers[i]} }

type question struct {
	row           []float32
	answer, given int
}

func (q *question) Observe(inputs []float32) { copy(inputs, q.row) }
func (q *question) Score() float64           { return map[bool]float64{true: 1}[q.given == q.answer] }

func (q *question) Act(outputs []float32) (bool, error) {
	q.given = slices.Index(outputs, slices.Max(outputs))
	return false, nil
}

func TestATrainedSubjectAnswersAsItsNetworkDoes(t *testing.T) {
	scaling := samples.Scaling{Mean: []float32{1, -1}, Deviation: []float32{0.5, 3}}
	net := Must(models.GNP177(models.Config{Inputs: 2, Outputs: 3, InputScaling: scaling}))
	rows, _ := Blobs(1, 40, 2, 3)
	subject := Must(evo.NewSubject(quiz{rows, Must(net.Classify(rows))}, net, 1))
	if o := Must(subject.Outcome(t.Context())); o.Training != 1 {
		t.Errorf("it agrees with Classify on a share of %v", o.Training)
	}
	Fails(t, Err(subject.Essential(t.Context(), nil)), "not evolved")
}
