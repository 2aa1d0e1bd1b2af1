package plots_test

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/graph"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/plots"
)

func TestLongNamesStayInTheDiagram(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wiring.png")
	g := &graph.Graph{Wiring: Must(graph.Full(6, 6)), Names: slices.Repeat([]string{strings.Repeat("W", 30)}, 6)}
	OK(t, plots.Wiring(t.Context(), path, g))
	picture := Must(png.Decode(bytes.NewReader(Must(os.ReadFile(path)))))
	for i := range 10 * picture.Bounds().Dy() {
		if red, _, _, _ := picture.At(i%10, i/10).RGBA(); red != 0xffff {
			t.Fatalf("the margin has ink at (%d, %d)", i%10, i/10)
		}
	}
}
