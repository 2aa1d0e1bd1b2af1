package experiment

import (
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// With 10 of 100 samples in one class, a guess has an AUC of 0.5 ± 0.097.
func TestAModelThatRanksWellIsNotAtChance(t *testing.T) {
	labels := make([]int, 100)
	for i := range 10 {
		labels[i] = 1
	}
	test := Must(datasets.FromSparse(datasets.Sparse{Features: 1, Starts: make([]int, 101)}, labels, 2))
	for auc, want := range map[float64]string{0.78: "is at chance", 0.8: "--class-weights"} {
		if got := chanceWarning(Result{TestAccuracy: new(0.9), TestAUC: &auc}, test); !strings.Contains(got, want) {
			t.Errorf("an AUC of %v gives %q, want %q", auc, got, want)
		}
	}
}
