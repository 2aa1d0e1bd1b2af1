package plugintest_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	initializer "github.com/coppice-ml/coppice/init"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/plugintest"
	"github.com/coppice-ml/coppice/pruning"
)

func TestBuiltInPlugIns(t *testing.T) {
	options := map[string][]plugintest.Option{
		"irnn": {plugintest.RecurrentOnly},
		"bio":  {plugintest.Inexact}, "neurons": {plugintest.Inexact},
	}
	c := experiment.Builtin()
	c.Strategies.Add("2:4", pruning.Pattern{N: 2, M: 4})
	for name, newStrategy := range c.Strategies {
		t.Run(name, func(t *testing.T) {
			plugintest.Strategy(t, func() pruning.Strategy { return Must(newStrategy(experiment.Spec{})) }, options[name]...)
		})
	}
	for name, newInitializer := range c.Initializers {
		if name != "winning-ticket" && name != "structure-implantation" { // which need an earlier run
			t.Run(name, func(t *testing.T) {
				plugintest.Initializer(t, Must(newInitializer(experiment.Spec{})), options[name]...)
			})
		}
	}
}

// A recorder collects the complaints of a check.
type recorder struct {
	testing.TB
	strings.Builder
}

func (r *recorder) Errorf(format string, args ...any) { fmt.Fprintf(r, format, args...) }

// counting keeps state that no checkpoint holds.
type counting struct {
	pruning.Iterative
	calls int
}

func (c *counting) Propose(v *pruning.View) (pruning.Plan, error) {
	c.calls++
	return v.Keep(Must(pruning.Magnitude(v)), v.Edges()-c.calls)
}

func TestFaultsAreFound(t *testing.T) {
	r, outside := &recorder{TB: t}, Rand(1)
	plugintest.Strategy(r, func() pruning.Strategy { return new(counting) })
	plugintest.Initializer(r, initializer.PerLayer(func(l *graph.Layer, _ *rand.Rand) { l.Weights[0] = 1e-9 * outside.Float32() }))
	for _, want := range []string{"want the budget", "resumed run ends differently", "one seed gave two", "want a network that learns"} {
		if !strings.Contains(r.String(), want) {
			t.Errorf("no complaint mentions %q: %s", want, r.String())
		}
	}
}

func TestTiedScoresAreCaught(t *testing.T) {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		plugintest.Strategy(r, func() pruning.Strategy {
			return pruning.Prune{Score: pruning.PerEdge(func(pruning.Edge) float32 { return 0 })}
		})
	}()
	if <-done; !strings.Contains(r.String(), "want scores that differ") {
		t.Errorf("the complaints are %q, want one about ties", r.String())
	}
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}
