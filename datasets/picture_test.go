package datasets_test

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func pictureFile(t *testing.T, size int, ground, ink color.Color, mark image.Rectangle) string {
	canvas := image.NewNRGBA(image.Rect(0, 0, size, size))
	draw.Draw(canvas, canvas.Rect, image.NewUniform(ground), image.Point{}, draw.Src)
	draw.Draw(canvas, mark, image.NewUniform(ink), image.Point{}, draw.Src)
	var b bytes.Buffer
	OK(t, png.Encode(&b, canvas))
	return Write(t, "picture.png", b.Bytes())
}

func TestPicturesAsPeopleSaveThem(t *testing.T) {
	format, bar := datasets.FormatOf("mnist", []int{28, 28}), image.Rect(12, 4, 16, 24)
	want := make([]float32, 784)
	for i := range want {
		if image.Pt(i%28, i/28).In(bar) {
			want[i] = 1
		}
	}
	for name, path := range map[string]string{
		"white on black":       pictureFile(t, 28, color.Black, color.White, bar),
		"black on white":       pictureFile(t, 28, color.White, color.Black, bar),
		"black on transparent": pictureFile(t, 28, color.Transparent, color.Black, bar),
		"white on transparent": pictureFile(t, 28, color.Transparent, color.White, bar),
		"large and off center": pictureFile(t, 300, color.White, color.Black, image.Rect(10, 30, 30, 130)),
	} {
		Near(t, name, Must(format.Read(path)).Features, want, 1e-6)
	}
	red := Must(datasets.FormatOf("", []int{3, 1, 1}).Read(pictureFile(t, 1, color.RGBA{255, 51, 0, 255}, color.Black, image.Rectangle{})))
	Near(t, "planes", red.Features, []float64{1, 0.2, 0}, 1e-6)
	Fails(t, Err(format.Read(Write(t, "notes.png", "text"))), "notes.png", "PNG, JPEG")
}
