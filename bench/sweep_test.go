package bench_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// Running sweeps is tested through the command line, in package cli.

func TestMain(m *testing.M) { Offline(m) }

const spec = `
Init = ["glorot", "winning-ticket"]
mean_degree = 10
seeds = 2
limit = 100
parent.epochs = [3, 4]

[[group]]
[[group]]
density = 1
init = "standard"
epochs = 3

[quick]
seeds = 1
`

func TestAPlanHasEachRunOnce(t *testing.T) {
	r := bench.Runner{Catalog: experiment.Builtin(), Store: bench.Store(t.TempDir())}
	for quick, runs := range map[bool]int{false: 10, true: 5} { // the dense variant is a parent too
		p := Must(r.Plan(t.Context(), Must(bench.ReadSweep(Write(t, "a.toml", spec), quick))))
		want := []string{
			"glorot, mean-degree 10",
			"winning-ticket, mean-degree 10, parent.epochs 3",
			"winning-ticket, mean-degree 10, parent.epochs 4",
			"standard, density 1, epochs 3",
		}
		if got := lists.Map(p.Variants, func(v bench.Variant) string { return v.Label }); len(p.Runs) != runs || !slices.Equal(got, want) {
			t.Errorf("got %d runs of %q, want %d of %q", len(p.Runs), got, runs, want)
		}
	}
}

func TestTheShippedSpecsCanBePlanned(t *testing.T) {
	Shared(t, "celegans")
	r := bench.Runner{Catalog: experiment.Builtin(), Store: bench.Store(t.TempDir())}
	dir := t.TempDir()
	OK(t, os.CopyFS(filepath.Join(dir, "specs"), os.DirFS("../specs")))
	for _, name := range []string{"teacher", "teacher-crop"} { // which the records have their users train first
		options := experiment.Options{Folder: experiment.Folder{Dir: filepath.Join(dir, "runs", name)}, NoPictures: true}
		Must(r.Catalog.Train(t.Context(), experiment.Spec{Epochs: 1, Limit: 100}, options))
	}
	OK(t, os.WriteFile(filepath.Join(dir, "shakespeare.txt"), []byte(strings.Repeat("To be, or not to be. ", 500)), 0o644))
	for _, path := range Must(filepath.Glob(filepath.Join(dir, "specs/*.toml"))) {
		full, quick := Must(r.Plan(t.Context(), Must(bench.ReadSweep(path, false)))), Must(r.Plan(t.Context(), Must(bench.ReadSweep(path, true))))
		if len(quick.Runs) > len(full.Runs) || quick.Runs[0].Key == full.Runs[0].Key {
			t.Errorf("%s has no quick form", path)
		}
	}
}

func FuzzSweep(f *testing.F) {
	f.Add(spec, true)
	f.Fuzz(func(t *testing.T, text string, quick bool) {
		if s, err := bench.ReadSweep(Write(t, "a.toml", text), quick); err == nil {
			for key, values := range s.Settings {
				if len(values) == 0 {
					t.Errorf("%s has no value", key)
				}
			}
		}
	})
}

func TestAPathMayStartFromTheDataFolder(t *testing.T) {
	path := Write(t, "a.toml", `graph = ["$COPPICE_DATA/human/a.txt", "b.txt"]`)
	t.Setenv("COPPICE_DATA", "mine")
	want := []string{filepath.Join("mine", "human", "a.txt"), filepath.Join(filepath.Dir(path), "b.txt")}
	if got := Must(bench.ReadSweep(path, false)).Settings["graph"]; !slices.Equal(got, want) {
		t.Errorf("the paths are %q, want %q", got, want)
	}
	t.Setenv("COPPICE_DATA", "")
	Fails(t, Err(bench.ReadSweep(path, false)), "graph", "COPPICE_DATA is not set", "human/a.txt")
}
