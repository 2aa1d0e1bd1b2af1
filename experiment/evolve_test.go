package experiment_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/cartpole"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/evo/maze"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/runs"
	"github.com/coppice-ml/coppice/internal/setting"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestAnInterruptedStudyLeavesNothingOfAnEarlierAgent(t *testing.T) {
	catalog, spec := experiment.Builtin(), experiment.EvoSpec{Generations: 1, Population: 4}
	options := experiment.Options{Folder: experiment.Folder{Dir: t.TempDir()}, NoPictures: true}
	Must(catalog.Evolve(t.Context(), spec, options))

	ctx, cancel := context.WithCancel(t.Context())
	spec.Generations, options.Resume, options.OnEssential = 2, true, func(int, int) { cancel() }
	Fails(t, Err(catalog.Evolve(ctx, spec, options)), "essential edges", "canceled")
	for _, name := range []string{runs.ResultFile, runs.EssentialFile} {
		if _, err := os.Stat(filepath.Join(options.Dir, name)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s of the first generation is still there", name)
		}
	}

	spec.NoEssential = true
	r := Must(catalog.Evolve(t.Context(), spec, options))
	if r.Generations != 2 || r.Essential != nil || r.MsPerGeneration != 0 || !slices.Equal(r.OutputNeurons, maze.Classic().Task().Outputs) {
		t.Errorf("resuming without the search gives %+v", r)
	}
}

// unvalidated is a cart-pole without episodes for validation.
type unvalidated struct{ cartpole.Environment }

func (u unvalidated) Task() evo.Task {
	task := u.Environment.Task()
	task.Validation = 0
	return task
}

func TestATaskWithoutValidationReachesNoGoal(t *testing.T) {
	catalog := experiment.Builtin()
	catalog.Tasks["mine"] = unvalidated{}
	spec := experiment.EvoSpec{Task: "mine", Generations: 2, Population: 4}
	evolve := func() (experiment.EvoResult, error) {
		return catalog.Evolve(t.Context(), spec, experiment.Options{Folder: experiment.Folder{Dir: t.TempDir()}})
	}
	if r := Must(evolve()); r.Goal != nil || r.Smallest != nil || r.ValidationEpisodes != 0 {
		t.Errorf("got %+v", r)
	}
	spec.Goal = -1
	Fails(t, Err(evolve()), "no validation episodes")
}

func TestAFlagThatAMethodIgnoresIsRefused(t *testing.T) {
	c := experiment.Builtin()
	c.Methods["sigma-only"] = func(s experiment.EvoSpec) es.Method { return es.CEM{Sigma: s.Sigma} }
	c.Methods["rate-only"] = func(s experiment.EvoSpec) es.Method { return es.OpenES{Rate: s.LearningRate} }
	for method, unused := range map[string][]string{"sigma-only": {"rate"}, "rate-only": {"sigma"}, "cem": {"rate"}, "pgpe": nil} {
		spec := experiment.EvoSpec{Task: "cart-pole", Method: method, Sigma: 0.3, LearningRate: 0.2}
		id := Must(c.IdentifyEvolution(t.Context(), spec, experiment.Options{}))
		if got := lists.Map(id.Unused, func(u setting.Unused) string { return u.Name }); !slices.Equal(got, unused) {
			t.Errorf("%s ignores %q, want %q", method, got, unused)
		}
		if unused == nil && (id.Recipe.Sigma != 0.3 || id.Recipe.LearningRate != 0.2) {
			t.Errorf("%s has the sigma %v and the rate %v, want 0.3 and 0.2", method, id.Recipe.Sigma, id.Recipe.LearningRate)
		}
	}
	Fails(t, Err(c.Evolve(t.Context(), experiment.EvoSpec{Method: "sigma-only", LearningRate: 0.2}, experiment.Options{})), "--rate does not apply")
}
