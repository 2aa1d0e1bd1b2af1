package experiment_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/bench/report"
	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/maze"
	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/runs"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/onnx"
	"github.com/coppice-ml/coppice/pruning"
	"github.com/coppice-ml/coppice/serve"
	"github.com/coppice-ml/coppice/train"
)

// Each folder of testdata has files of one version of the formats. Every later release
// must open them, so never write them anew: add a folder for a new format.

func TestMain(m *testing.M) { Offline(m) }

// inCopy moves the test into a copy of the stored files.
func inCopy(t *testing.T) {
	dir := t.TempDir()
	OK(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	t.Chdir(dir)
}

func TestStoredModelsPredictAsTheyDid(t *testing.T) {
	var outputs map[string][]float64
	OK(t, files.ReadJSON("testdata/v1/outputs.json", &outputs))
	for name, want := range outputs {
		net := Must(experiment.LoadModel("testdata/v1/" + name))
		Near(t, name, Must(net.Predict([][]float32{slices.Repeat([]float32{0.5}, net.Inputs())}))[0][:len(want)], want, 1e-4)
	}
	if len(outputs) != 4 {
		t.Errorf("%d models were tried, want 4", len(outputs))
	}
}

func TestStoredRunsResume(t *testing.T) {
	inCopy(t)
	var stored experiment.Result
	OK(t, files.ReadJSON("train/result.json", &stored))
	var spec experiment.Spec
	OK(t, runs.ReadRecipe("train", runs.Train, &spec))
	// A run keeps absolute paths, and these files have to do with a relative one.
	record := bytes.Replace(Must(os.ReadFile("train/run.json")), []byte(`"rows.csv"`), Must(json.Marshal(Must(filepath.Abs("rows.csv")))), 1)
	OK(t, os.WriteFile("train/run.json", record, 0o644))
	same := Must(experiment.Builtin().Train(t.Context(), spec, experiment.Options{Folder: experiment.Folder{Dir: "train", Resume: true}}))
	Near(t, "test score", []float64{*same.TestAccuracy, same.TestLoss}, []float64{*stored.TestAccuracy, stored.TestLoss}, 1e-5)
	spec.Epochs++
	longer := Must(experiment.Builtin().Train(t.Context(), spec, experiment.Options{Folder: experiment.Folder{Dir: "train", Resume: true}}))
	if longer.Epochs != 4 || longer.History[2].Train != stored.History[2].Train || longer.Edges != 30 {
		t.Errorf("the resumed run has %d epochs and %d edges, want the stored 3 and one more, and 30", longer.Epochs, longer.Edges)
	}

	var evolved experiment.EvoResult
	OK(t, files.ReadJSON("evolve/result.json", &evolved))
	options := experiment.Options{Folder: experiment.Folder{Dir: "evolve", Resume: true}, NoPictures: true}
	var recipe experiment.EvoSpec
	OK(t, runs.ReadRecipe("evolve", runs.Evolve, &recipe))
	again := Must(experiment.Builtin().Evolve(t.Context(), recipe, options))
	if again.Edges != evolved.Edges || again.TrainDistance != evolved.TrainDistance {
		t.Errorf("the resumed evolution gives %+v, want %+v", again, evolved)
	}
}

func TestAStoredSweepIsReported(t *testing.T) {
	inCopy(t)
	want := Must(os.ReadFile("sweeps/sweep/summary.csv"))
	Must(report.Write(t.Context(), bench.Store("sweeps"), report.Options{}))
	got, accuracies := Must(os.ReadFile("sweeps/sweep/summary.csv")), regexp.MustCompile(`.*,test_accuracy,\d,0\.\d{1,6}`)
	if rows := accuracies.FindAll(want, -1); len(rows) != 2 || !slices.EqualFunc(accuracies.FindAll(got, -1), rows, bytes.Equal) {
		t.Errorf("the summary is %s, want %s", got, want)
	}
}

// resealed gives changed content a right checksum, so that a loader looks at all of it.
func resealed(content []byte) []byte {
	const key = `"sha256":"`
	content = slices.Clone(content)
	if at := bytes.Index(content, []byte(key)) + len(key); at >= len(key) && at+64 <= len(content) {
		copy(content[at:], bytes.Repeat([]byte{'0'}, 64))
		sum := sha256.Sum256(content)
		hex.Encode(content[at:], sum[:])
	}
	return content
}

func FuzzModel(f *testing.F) {
	for _, pattern := range []string{"testdata/v?/*", "testdata/v?/*/model", "../layers/testdata/*", "../cli/testdata/stored/*", "../cli/testdata/stored/*/model"} {
		for _, path := range Must(filepath.Glob(pattern + ".safetensors")) {
			f.Add(Must(os.ReadFile(path)))
		}
	}
	small := Must(models.MLP(models.Config{Inputs: 4, Outputs: 2, Budget: graph.Density(0.5)}, 8))
	imported := filepath.Join(f.TempDir(), "small.onnx")
	Must(onnx.Export(imported, small))
	quantized := Must(small.Quantize(f.Context(), Must(datasets.FromLabels([][]float32{{1, 2, 3, 4}, {0, 1, 0, 1}}, []int{0, 1}, 2))))
	trend := Must(models.GRU(models.Config{
		Inputs: 2, Outputs: 1, Loss: layers.SquaredError, Trends: []samples.Trend{{Channel: 1, Relative: true}},
		Recurrence: models.Recurrence{Series: true, EveryStep: true},
	}, 2))
	for _, net := range []*layers.Network{quantized, trend, Must(onnx.Import(imported, onnx.Options{}))} {
		f.Add(Must(net.MarshalBinary()))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if model, err := serve.Unmarshal(resealed(content)); err == nil && model.Signature().Inputs < 1e5 {
			_, _ = model.Predict([][]float32{make([]float32, model.Signature().Inputs)}) // which may overflow
		}
		net, err := layers.Unmarshal(resealed(content))
		if err != nil || net.Inputs()+net.Outputs() > 1e5 {
			return
		}
		if rows, err := net.Predict([][]float32{make([]float32, net.Inputs())}); err == nil && len(rows[0]) != net.Outputs() {
			t.Errorf("got %d outputs, want %d", len(rows[0]), net.Outputs())
		}
		net.Circuit().Live()
	})
}

func FuzzCheckpoints(f *testing.F) {
	data := Must(datasets.ReadTable(f.Context(), "testdata/v1/rows.csv", datasets.TableOptions{Targets: []string{"state"}, Seed: 1}))
	f.Add(Must(os.ReadFile("testdata/v1/train/checkpoint.safetensors")), true)
	f.Add(Must(os.ReadFile("testdata/v1/evolve/checkpoint.safetensors")), false)
	world := maze.Classic()
	f.Fuzz(func(t *testing.T, content []byte, training bool) {
		path, length := Write(t, "checkpoint", resealed(content)), 0
		var err error
		if config := models.For(data); training {
			var r train.Result
			r, err = train.Fit(t.Context(), Must(models.MLP(config, 8)), data, train.Config{
				Epochs: 4, BatchSize: 32, Optimizer: &train.Adam{Rate: 0.003}, Seed: 1, Checkpoint: path, Resume: true,
				Callbacks: []train.Callback{pruning.To(graph.Edges(30), pruning.Iterative{}), &train.EarlyStopping{Patience: 9}},
			})
			length = len(r.History)
		} else {
			var r evo.Result
			r, err = evo.Evolve(
				t.Context(),
				world,
				evo.Config{Generations: 4, Population: 4, Sever: 0.01, Reconnect: 0.01, Seed: 1, Checkpoint: path, Resume: true},
			)
			length = len(r.History)
		}
		if err == nil && length > 4 {
			t.Errorf("the run has a length of %d, want at most 4", length)
		}
	})
}

func TestStoredRunsResumeWithTheDefaultsThatTheyBeganWith(t *testing.T) {
	inCopy(t)
	for dir, rate := range map[string]float64{"defaults": 0.003, "dense-rmsprop": 0.001, "snip-rmsprop": 0.003, "blocked-rmsprop": 0.001} {
		var stored experiment.Result
		OK(t, files.ReadJSON(dir+"/result.json", &stored))
		for _, epochs := range []int{400, 401} { // the second time from a record of today's version
			options := experiment.Options{Folder: experiment.Folder{Dir: dir, Resume: true}, NoPictures: true}
			r := Must(experiment.Builtin().Train(t.Context(), experiment.Spec{Epochs: epochs}, options))
			if Must(experiment.LoadModel(dir)).Params()[0].Frozen {
				t.Errorf("%s has left its weights frozen", dir)
			}
			last, patience := r.History[r.Epochs-1], map[string]int{"defaults": 30}[dir]
			if last.Rate != rate || r.History[1].Train != stored.History[1].Train || r.Recipe.Patience != patience ||
				patience == 0 && r.Epochs != epochs {
				t.Errorf("%s ends with %+v under %v, want the rate %v and the patience %d",
					dir, last, r.Recipe.Settings(experiment.Catalog{}), rate, patience)
			}
		}
	}
}

func TestAStoredModelIsNotTestedOnItsTrainingRows(t *testing.T) {
	inCopy(t)
	schema := Must(experiment.LoadModel("defaults")).Schema()
	lines := strings.SplitAfter(string(Must(os.ReadFile("rows.csv"))), "\n")
	grown := Write(t, "grown.csv", strings.Join(lines, "")+"north,1,2,3,4,fine\n")
	want := Must(datasets.ReadTable(t.Context(), "rows.csv", datasets.TableOptions{Targets: []string{"state"}})).Test
	if got := Must(
		datasets.ReadTable(t.Context(), grown, datasets.TableOptions{Like: schema, Validation: -1}),
	).Test; got.Fingerprint() != want.Fingerprint() {
		t.Error("the grown file has other test rows")
	}
	slices.Sort(lines[1:])
	Fails(
		t,
		Err(datasets.ReadTable(t.Context(), Write(t, "sorted.csv", strings.Join(lines, "")), datasets.TableOptions{Like: schema})),
		"too old to tell",
	)
}

func TestAnEvolvedNetworkOfVersion2Resumes(t *testing.T) {
	dir := t.TempDir()
	OK(t, os.CopyFS(dir, os.DirFS("testdata/v2/evolve-network")))
	var stored, longer []evo.Generation
	OK(t, files.ReadJSON(filepath.Join(dir, "history.json"), &stored))
	options := experiment.Options{Folder: experiment.Folder{Dir: dir, Resume: true}, NoPictures: true}
	Must(experiment.Builtin().Evolve(t.Context(), experiment.EvoSpec{Generations: 4}, options))
	OK(t, files.ReadJSON(filepath.Join(dir, "history.json"), &longer))
	if len(longer) != 4 || longer[2].Best.Training != stored[2].Best.Training {
		t.Errorf("the history is %+v, want %+v and one more generation", longer, stored)
	}
}

func TestVersion2Opens(t *testing.T) {
	dir := t.TempDir()
	OK(t, os.CopyFS(dir, os.DirFS("testdata/v2")))
	t.Chdir(dir)
	var stored experiment.Result
	OK(t, files.ReadJSON("train/result.json", &stored))
	net := Must(experiment.LoadModel("train"))
	test := Must(datasets.ReadTest(t.Context(), net.Schema(), "rows.csv", datasets.ReadOptions{}))
	Near(t, "test loss", []float64{Must(net.Evaluate(t.Context(), test.Set)).Loss}, []float64{stored.TestLoss}, 1e-5)

	resume := func(dir string) experiment.Options {
		return experiment.Options{Folder: experiment.Folder{Dir: dir, Resume: true}, NoPictures: true}
	}
	longer := Must(experiment.Builtin().Train(t.Context(), experiment.Spec{Epochs: 4}, resume("train")))
	evolved := Must(experiment.Builtin().Evolve(t.Context(), experiment.EvoSpec{Generations: 4}, resume("evolve")))
	if longer.Epochs != 4 || longer.History[2].Train != stored.History[2].Train || evolved.Generations != 4 {
		t.Errorf("the resumed runs have %d epochs and %d generations, want 4 of each, after the stored ones", longer.Epochs, evolved.Generations)
	}
	if page := Must(os.ReadFile(Must(report.Write(t.Context(), "sweeps", report.Options{})))); !bytes.Contains(page, []byte("momentum 0")) {
		t.Error("the report lacks the stored sweep's setting")
	}
}
