package cli_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/cli"
	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// TestMain lets the test binary stand in for the command, to receive signals, and for an environment.
func TestMain(m *testing.M) {
	if os.Getenv("COPPICE_TEST_AS_COMMAND") != "" {
		cli.Main(experiment.Builtin())
	}
	if steps := map[string]int{"dial": 1, "long-dial": 5}[os.Args[len(os.Args)-1]]; steps > 0 {
		serveDial(steps)
		return
	}
	Offline(m)
}

// stripe returns a noisy 28 × 28 image whose bright row tells its class, 0 to 9.
func stripe(class int, seed uint64) []byte {
	pixels, rng := make([]byte, 784), Rand(seed)
	for i := range pixels {
		pixels[i] = byte(rng.IntN(40))
		if i/28 == 4+2*class {
			pixels[i] = 255
		}
	}
	return pixels
}

// workspace moves the test to a new folder, with a small set of IDX files in "data".
func workspace(t *testing.T) {
	t.Chdir(t.TempDir())
	OK(t, os.Mkdir("data", 0o755))
	for prefix, n := range map[string]uint32{"train": 600, "t10k": 50} {
		images := Must(binary.Append(nil, binary.BigEndian, []uint32{0x803, n, 28, 28}))
		labels := Must(binary.Append(nil, binary.BigEndian, []uint32{0x801, n}))
		for i := range int(n) {
			images, labels = append(images, stripe(i%10, uint64(n)+uint64(i))...), append(labels, byte(i%10))
		}
		OK(t, os.WriteFile("data/"+prefix+"-images-idx3-ubyte", images, 0o644))
		OK(t, os.WriteFile("data/"+prefix+"-labels-idx1-ubyte", labels, 0o644))
	}
}

func run(t *testing.T, line string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = cli.Run(t.Context(), experiment.Builtin(), strings.Fields(line), &out, &errs)
	return status, out.String(), errs.String()
}

// result runs a command that must succeed, and returns its JSON object.
func result(t *testing.T, line string) (object map[string]any) {
	t.Helper()
	status, stdout, stderr := run(t, line+" --json")
	if status != 0 {
		t.Fatalf("%s: status %d: %s", line, status, stderr)
	}
	OK(t, json.Unmarshal([]byte(stdout), &object))
	return object
}

// refused checks that a command fails with a status and a message.
func refused(t *testing.T, line string, want int, message string) {
	t.Helper()
	if status, stdout, stderr := run(t, line); status != want || stdout != "" || !strings.Contains(stderr, message) {
		t.Errorf("%s: status %d, output %q, message %q; want status %d and %q", line, status, stdout, stderr, want, message)
	}
}

func sameFiles(t *testing.T, a, b string) {
	t.Helper()
	if !bytes.Equal(Must(os.ReadFile(a)), Must(os.ReadFile(b))) {
		t.Errorf("%s and %s differ", a, b)
	}
}

func isPicture(t *testing.T, path string) {
	t.Helper()
	OK(t, Err(png.Decode(bytes.NewReader(Must(os.ReadFile(path))))))
}

func TestTrainEvalPredictInspect(t *testing.T) {
	workspace(t)
	trained := result(t, "train --data data")
	model := trained["model_file"].(string)
	if trained["edges"] != 26620.0 || trained["epochs"] != 10.0 || trained["test_accuracy"] != 1.0 || !strings.HasPrefix(model, "runs") {
		t.Errorf("train gave %v", trained)
	}
	isPicture(t, filepath.Join(filepath.Dir(model), "learning-curve.png"))
	if got := result(t, "eval "+model); got["test_loss"] != trained["test_loss"] {
		t.Errorf("eval gave %v, want the loss %v", got, trained["test_loss"])
	}
	if got := result(t, "inspect "+filepath.Dir(model)); got["edges"] != 26620.0 || got["neurons"] != 1194.0 {
		t.Errorf("inspect gave %v", got)
	}

	var picture bytes.Buffer
	OK(t, png.Encode(&picture, &image.Gray{Pix: stripe(7, 1), Stride: 28, Rect: image.Rect(0, 0, 28, 28)}))
	OK(t, os.WriteFile("seven.png", picture.Bytes(), 0o644))
	var labels []string
	for _, p := range result(t, "predict "+model+" seven.png data/t10k-images-idx3-ubyte")["predictions"].([]any) {
		labels = append(labels, p.(map[string]any)["label"].(string))
	}
	if len(labels) != 51 || !slices.Equal(labels[:4], []string{"7", "0", "1", "2"}) {
		t.Errorf("predict gave %v", labels)
	}
	refused(t, "predict "+model+" "+model, 1, "PNG, JPEG")
	refused(t, "eval seven.png", 1, "not a safetensors file")
}

func TestRunFolders(t *testing.T) {
	workspace(t)
	const flags = "train --data data --seed 3 --dropout 0.1 --clip 0 --validation 0 --schedule constant "
	result(t, flags+"--epochs 4 --out whole")
	result(t, flags+"--epochs 2 --out halves")
	refused(t, flags+"--out halves", 1, "--overwrite")
	refused(t, "train --out halves --resume --seed 4", 2, "--seed is 4, want 3")
	refused(t, "train --out halves --resume --epochs 1", 1, "at least the 2")
	refused(t, "train --out data --resume", 1, "holds no run")
	result(t, "train --out halves --resume --epochs 3")
	result(t, flags+"--out halves --resume --epochs 4")
	sameFiles(t, "whole/model.safetensors", "halves/model.safetensors")

	OK(t, os.WriteFile("halves/notes.txt", nil, 0o644))
	refused(t, flags+"--out halves --overwrite --density 7", 2, "density 7")
	sameFiles(t, "whole/model.safetensors", "halves/model.safetensors")
	if got := result(t, flags+"--out halves --overwrite --epochs 1"); got["epochs"] != 1.0 {
		t.Errorf("overwriting gave %v", got)
	}
	Must(os.Stat("halves/notes.txt"))
}

func TestWrongUsage(t *testing.T) {
	workspace(t)
	for line, message := range map[string]string{
		"trian":                                        `did you mean "train"`,
		"train --shade":                                "unknown flag",
		"train --data minst":                           "mnist, fashion-mnist",
		"train --data data --density 0":                "--density is 0",
		"train --data data --epochs 0":                 "--epochs is 0",
		"train --data data --edges 1000000":            "1 to 266200 edges",
		"train --data data --model resnet":             "lenet-300-100",
		"train --data data --init xavier":              "glorot",
		"train --data data --dropout 1":                "--dropout is 1",
		"train --data data --validation 2":             "--validation is 2",
		"train --threads -1":                           "--threads is -1",
		"train --resume":                               "needs --out",
		"eval":                                         "1 arg",
		"bench speed maze --model-cores 4 --threads 1": "--threads is 1",
		"bench speed mlp":                              "mlp-300-100-d0.1",

		"train --data data --edges 900 --density 0.5": "want one",
	} {
		refused(t, line, 2, message)
	}
	if _, err := os.Stat("runs"); err == nil {
		t.Error("wrong usage left a run folder")
	}
	refused(t, "train --data data --optimizer sgd --rate 1e20 --out wild", 1, "diverged")
	result(t, "inspect wild/checkpoint.safetensors")
}

func TestBenchSpeed(t *testing.T) {
	got := result(t, "bench speed mlp-300-100-d0.02 --seconds 0.01 --repeats 1")
	if got["edges"] != 5324.0 || got["samples_per_s"].(float64) <= 0 || got["kernel"] == "" {
		t.Errorf("got %v", got)
	}
}

func TestTicketsComeFromAnEarlierRun(t *testing.T) {
	workspace(t)
	const small = "train --data data --model mlp-20 "
	result(t, small+"--density 1 --epochs 2 --keep-epochs --out parent")
	for _, flags := range []string{"", "--rewind 1", "--rewind last --prune iterative", "--init structure-implantation --prune bio"} {
		if r := result(t, small+"--epochs 1 --edges 900 --from parent "+flags); math.Abs(r["edges"].(float64)-900) > 40 {
			t.Errorf("%s: got %v edges, want 900", flags, r["edges"])
		}
	}
	r := result(t, "prune parent small.safetensors --edges 60 --spread erdos-renyi --allow-disconnected --compact")
	if r["neurons"].(float64) >= 814 {
		t.Errorf("got %v neurons, want fewer than 814", r["neurons"])
	}
	for line, want := range map[string]string{
		"--init winning-ticket": "needs --from", "--from parent --rewind 7": "--keep-epochs", "--from parent --init he": "--from does not apply",
		"--rounds 3": "--rounds does not apply", "--prune one-shot --edges 1": "--allow-disconnected", "--noise 0.1": "--disturb",
		"--freeze nothing": "hidden1.weight", "--spread 0.5": "each of the 2 layers", "--prune grdual": "gradual",
	} {
		if status, _, stderr := run(t, small+line); status == 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d: %s, want an error that mentions %q", line, status, stderr, want)
		}
	}
}

func TestEvolveResumesAndLeavesAnOrdinaryModel(t *testing.T) {
	t.Chdir(t.TempDir())
	const small = "evolve --population 40 --reconnect 0 --generations "
	want := result(t, small+"6 --out whole")
	result(t, small+"3 --out halves")
	if got := result(t, "evolve --resume --out halves --generations 6"); got["fitness"] != want["fitness"] || got["sparsity"] != want["sparsity"] {
		t.Errorf("a resumed run gives %v, want %v", got, want)
	}
	if got := result(t, "inspect whole"); got["edges"] != want["edges"] {
		t.Errorf("the model has %v edges, want %v", got["edges"], want["edges"])
	}
	result(t, "prune whole thin.safetensors --edges 40")
	if got := result(t, "evolve --from thin.safetensors --population 2 --generations 1"); got["edges"] != 40.0 {
		t.Errorf("the pruned agent has %v edges, want 40", got["edges"])
	}
	Must(os.Stat("whole/path.gif"))
}
