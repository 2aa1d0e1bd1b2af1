package datasets

import (
	"fmt"
	"image"
	"image/color"
	_ "image/gif" // registers the format
	_ "image/jpeg"
	_ "image/png"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A PictureFormat says what the images that a network learned from are like.
type PictureFormat struct {
	// Shape is height and width, perhaps after 1 for gray, or 3 for red, green and blue planes.
	Shape []int
	// DarkGround says that they are light on dark. A picture with a light border is then inverted.
	DarkGround bool
	// Centered says that, like MNIST's digits, they fill 20/28 of the frame around
	// their center of mass. A picture of another size is then framed that way.
	Centered bool
}

// FormatOf returns the format of the pictures of a named data set with the given shape.
func FormatOf(name string, shape []int) PictureFormat {
	return PictureFormat{Shape: shape, DarkGround: name == "mnist" || name == "fashion-mnist" || isEMNIST(name), Centered: name == "mnist"}
}

// A Picture is an image file made into a sample.
type Picture struct {
	Features          []float32 // from 0 to 1
	Inverted, Resized bool
}

const maxPixels, pixelScale = 1 << 26, 1.0 / 255

// ReadAll reads the images of an IDX file, which must have the format's shape.
// It takes a file whose name has neither "ubyte" nor ".idx" for one picture.
func (f PictureFormat) ReadAll(path string) ([]Picture, error) {
	if name := strings.ToLower(filepath.Base(path)); !strings.Contains(name, "ubyte") && !strings.Contains(name, ".idx") {
		p, err := f.Read(path)
		return []Picture{p}, err
	}
	shape, pixels, err := readIDX(path)
	if err != nil {
		return nil, err
	}
	if len(shape) < 2 || !samples.SameShape(shape[1:], f.Shape) {
		return nil, fmt.Errorf("%s has images of shape %v, want %v", path, shape[1:], f.Shape)
	}
	var pictures []Picture
	for image := range slices.Chunk(pixels, len(pixels)/shape[0]) {
		pictures = append(pictures, Picture{Features: scaled(image)})
	}
	return pictures, nil
}

func scaled(pixels []byte) []float32 {
	return lists.Map(pixels, func(p byte) float32 { return float32(p) * pixelScale })
}

// planes returns 1 for gray, 3 for color, and 0 if the shape is not that of a picture.
func (f PictureFormat) planes() int {
	if len(f.Shape) == 2 {
		return 1
	} else if len(f.Shape) == 3 && (f.Shape[0] == 1 || f.Shape[0] == 3) {
		return f.Shape[0]
	}
	return 0
}

func (f PictureFormat) frame() image.Rectangle {
	return image.Rect(0, 0, f.Shape[len(f.Shape)-1], f.Shape[len(f.Shape)-2])
}

// Read reads a PNG, JPEG, BMP, GIF, TIFF or WebP file and brings it into the format.
func (f PictureFormat) Read(path string) (Picture, error) {
	if f.planes() == 0 {
		return Picture{}, fmt.Errorf("%s: the model's samples have shape %v, want that of a picture", path, f.Shape)
	}
	p, pixels, err := f.readPixels(path)
	p.Features = scaled(pixels)
	return p, err
}

// readPixels is Read with the features as bytes.
func (f PictureFormat) readPixels(path string) (p Picture, pixels []byte, err error) {
	decoded, err := decodePicture(path)
	if err != nil {
		return p, nil, err
	}
	canvas := opaque(decoded)
	p.Inverted = f.DarkGround && borderLevel(canvas) > 127
	if p.Inverted {
		for i := range canvas.Pix {
			if i%4 != 3 {
				canvas.Pix[i] = 255 - canvas.Pix[i]
			}
		}
	}
	if p.Resized = canvas.Rect != f.frame(); p.Resized {
		canvas = f.resize(canvas, f.frame())
	}
	planes := f.planes()
	pixels = make([]byte, 0, planes*len(canvas.Pix)/4)
	for plane := range planes {
		for i := 0; i < len(canvas.Pix); i += 4 {
			value := canvas.Pix[i+plane]
			if planes == 1 {
				value = level(canvas.Pix[i:])
			}
			pixels = append(pixels, value)
		}
	}
	return p, pixels, nil
}

// measurePicture returns the size that a picture is stored in, before it is turned upright.
func measurePicture(path string) (size image.Config, format string, err error) {
	err = files.Read(path, func(r io.Reader) (err error) {
		if size, format, err = image.DecodeConfig(r); err != nil {
			return fmt.Errorf("%w, want a PNG, JPEG, BMP, GIF, TIFF or WebP picture", err)
		}
		if pixels := float64(size.Width) * float64(size.Height); pixels < 1 || pixels > maxPixels {
			return fmt.Errorf("there are %d × %d pixels, want 1 to %d in all", size.Width, size.Height, maxPixels)
		}
		return nil
	})
	return size, format, err
}

// decodePicture turns a photo upright, as its EXIF data says.
func decodePicture(path string) (decoded image.Image, err error) {
	_, format, err := measurePicture(path)
	if err != nil {
		return nil, err
	}
	err = files.Read(path, func(r io.Reader) (err error) {
		if decoded, err = imaging.Decode(r, imaging.AutoOrientation(true)); err != nil {
			return fmt.Errorf("the picture is cut short or damaged, or of a kind that cannot be read: %w", err)
		}
		if format == "webp" {
			widenRange(decoded)
		}
		return nil
	})
	return decoded, err
}

// widenRange takes a lossy WebP from the range of video to that of JPEG, which package image takes it to have.
func widenRange(picture image.Image) {
	p, ok := picture.(*image.YCbCr)
	if withAlpha, hasAlpha := picture.(*image.NYCbCrA); hasAlpha {
		p = &withAlpha.YCbCr
	} else if !ok {
		return
	}
	widen := func(plane []uint8, from, to, steps float64) {
		for i, v := range plane {
			plane[i] = uint8(max(0, min(math.Round(to+(float64(v)-from)*255/steps), 255)))
		}
	}
	widen(p.Y, 16, 0, 219)
	widen(p.Cb, 128, 128, 224)
	widen(p.Cr, 128, 128, 224)
}

// level returns the brightness of the RGBA pixel at the start of pix.
func level(pix []uint8) uint8 {
	return color.GrayModel.Convert(color.RGBA{pix[0], pix[1], pix[2], 255}).(color.Gray).Y
}

// opaque puts a picture on black or, if what it shows is dark, on white.
func opaque(picture image.Image) *image.RGBA {
	canvas := image.NewRGBA(image.Rectangle{Max: picture.Bounds().Size()})
	draw.Draw(canvas, canvas.Rect, picture, picture.Bounds().Min, draw.Src)
	if canvas.Opaque() {
		return canvas
	}
	var light, cover int
	for i := 0; i < len(canvas.Pix); i += 4 {
		light, cover = light+int(level(canvas.Pix[i:])), cover+int(canvas.Pix[i+3])
	}
	ground := image.Black
	if 2*light < cover {
		ground = image.White
	}
	draw.Draw(canvas, canvas.Rect, ground, image.Point{}, draw.Src)
	draw.Draw(canvas, canvas.Rect, picture, picture.Bounds().Min, draw.Over)
	return canvas
}

func levelAt(canvas *image.RGBA, x, y int) int {
	return int(level(canvas.Pix[canvas.PixOffset(x, y):]))
}

func borderLevel(canvas *image.RGBA) int {
	w, h, sum := canvas.Rect.Dx(), canvas.Rect.Dy(), 0
	for x := range w {
		sum += levelAt(canvas, x, 0) + levelAt(canvas, x, h-1)
	}
	for y := range h {
		sum += levelAt(canvas, 0, y) + levelAt(canvas, w-1, y)
	}
	return sum / (2 * (w + h))
}

// resize scales a picture to fit a frame, and keeps its proportions.
func (f PictureFormat) resize(canvas *image.RGBA, frame image.Rectangle) *image.RGBA {
	part, fill := canvas.Rect, 1.0
	cx, cy := float64(part.Dx())/2, float64(part.Dy())/2
	if f.Centered {
		if box, x, y := ink(canvas); !box.Empty() {
			part, cx, cy, fill = box, x-float64(box.Min.X), y-float64(box.Min.Y), 20.0/28
		}
	}
	scale := fill * min(float64(frame.Dx())/float64(part.Dx()), float64(frame.Dy())/float64(part.Dy()))
	round := func(v float64) int { return int(math.Round(v)) }
	corner := image.Pt(round(float64(frame.Dx())/2-cx*scale), round(float64(frame.Dy())/2-cy*scale))
	size := image.Pt(max(1, round(float64(part.Dx())*scale)), max(1, round(float64(part.Dy())*scale)))
	resized := image.NewRGBA(frame)
	draw.BiLinear.Scale(resized, image.Rectangle{corner, corner.Add(size)}, canvas, part, draw.Src, nil)
	return resized
}

// ink returns the box around what stands out from the ground, and its center of mass.
func ink(canvas *image.RGBA) (box image.Rectangle, cx, cy float64) {
	threshold, mass := borderLevel(canvas)+64, 0.0
	for y := range canvas.Rect.Dy() {
		for x := range canvas.Rect.Dx() {
			if v := levelAt(canvas, x, y); v > threshold {
				box = box.Union(image.Rect(x, y, x+1, y+1))
				mass, cx, cy = mass+float64(v), cx+float64(v)*(float64(x)+0.5), cy+float64(v)*(float64(y)+0.5)
			}
		}
	}
	return box, cx / mass, cy / mass
}
