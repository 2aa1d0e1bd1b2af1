package experiment_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/files"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestAStoppedSearchForAWiringGoesOn(t *testing.T) {
	table := "a,b,c,y\n"
	for i := range 200 {
		table += fmt.Sprintf("%d.5,%d.5,%d.5,%d\n", i%7, i%11, i%13, i%7/4)
	}
	spec := experiment.WiringSpec{Generations: 6, Population: 4}
	spec.Training = experiment.Spec{Data: Write(t, "a.csv", table), Model: "mlp-8", Epochs: 2, Budget: experiment.Budget{Edges: 20}}
	evolve := func(ctx context.Context, progress func(done, trials int)) (experiment.WiringResult, error) {
		return experiment.Builtin().EvolveWiring(ctx, spec, experiment.Options{}, progress)
	}
	want := Must(evolve(t.Context(), nil))

	spec.Trials = filepath.Join(t.TempDir(), "trials.json")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if _, err := evolve(ctx, func(int, int) { stop() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("got the error %v, want a cancellation", err)
	}
	var fitness map[string]float64
	if OK(t, files.ReadJSON(spec.Trials, &fitness)); len(fitness) != 4 {
		t.Fatalf("the file has %d short trainings, want the first generation's 4", len(fitness))
	}
	if got := Must(evolve(t.Context(), nil)); got.Evolved.TestLoss != want.Evolved.TestLoss || !slices.Equal(got.History, want.History) {
		t.Errorf("after a stop the result is %+v, want %+v", got, want)
	}

	for key := range fitness { // which no training gives
		fitness[key] = 7
	}
	OK(t, files.ReplaceJSON(spec.Trials, fitness))
	same := Must(evolve(t.Context(), nil))
	spec.TrialEpochs = 2
	if other := Must(evolve(t.Context(), nil)); same.History[0] != 7 || other.History[0] > 1 {
		t.Errorf("the same recipe starts at %v and another at %v, want the file's 7 only for the same", same.History[0], other.History[0])
	}
}
