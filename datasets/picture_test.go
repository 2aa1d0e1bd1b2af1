package datasets_test

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"path/filepath"
	"slices"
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

// photo returns a JPEG of 32 × 16 pixels whose left half is light, with an EXIF orientation.
func photo(t *testing.T, orientation byte, light uint8) []byte {
	canvas := image.NewGray(image.Rect(0, 0, 32, 16))
	draw.Draw(canvas, image.Rect(0, 0, 16, 16), image.NewUniform(color.Gray{light}), image.Point{}, draw.Src)
	var b bytes.Buffer
	OK(t, jpeg.Encode(&b, canvas, &jpeg.Options{Quality: 100}))
	exif := "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(
		orientation,
	) + "\x00\x00\x00\x00\x00\x00"
	return slices.Concat(b.Bytes()[:2], []byte(exif), b.Bytes()[2:])
}

func TestPhotosAreTurnedUpright(t *testing.T) {
	for orientation, want := range map[byte]struct {
		shape   []int
		corners []float32 // top left, and bottom right
	}{1: {[]int{16, 32}, []float32{1, 0}}, 3: {[]int{16, 32}, []float32{0, 1}}, 6: {[]int{32, 16}, []float32{1, 0}}, 8: {[]int{32, 16}, []float32{0, 1}}} {
		p := Must(datasets.PictureFormat{Shape: want.shape}.Read(Write(t, "photo.jpg", photo(t, orientation, 255))))
		Near(t, fmt.Sprint("the corners at orientation ", orientation), []float32{p.Features[0], p.Features[511]}, want.corners, 0.02)
		if p.Resized {
			t.Errorf("orientation %d does not give the shape %v", orientation, want.shape)
		}
	}
	dir := t.TempDir()
	for i := range 20 {
		put(t, filepath.Join(dir, fmt.Sprint("class ", i%2), fmt.Sprint(i, ".jpg")), photo(t, 6, uint8(255-8*i)))
	}
	if shape := readFolder(t, dir, datasets.TableOptions{}).Train.Shape(); !slices.Equal(shape, []int{32, 16}) {
		t.Errorf("a folder of upright photos has the shape %v, want [32 16]", shape)
	}
}
