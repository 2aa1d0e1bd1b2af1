package datasets

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"image/gif"
	_ "image/jpeg" // registers the format
	_ "image/png"
	"io"
	"math"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/webp"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/limit"
)

// measurePicture returns the size that a picture is stored in, before it is turned upright.
func measurePicture(path string) (size image.Config, format string, err error) {
	err = files.Read(path, func(r io.Reader) (err error) {
		size, format, err = image.DecodeConfig(r)
		if errors.Is(err, image.ErrFormat) {
			return fmt.Errorf("%w, want a PNG, JPEG, BMP, GIF, TIFF or WebP picture", err)
		}
		if err != nil {
			return unreadable(err)
		}
		if pixels := float64(size.Width) * float64(size.Height); pixels < 1 || pixels > limit.Pixels {
			return fmt.Errorf("there are %d × %d pixels, want 1 to %d in all", size.Width, size.Height, limit.Pixels)
		}
		return nil
	})
	return size, format, err
}

// decodePicture returns what a file shows.
func decodePicture(path string) (decoded image.Image, err error) {
	_, format, err := measurePicture(path)
	if err != nil {
		return nil, err
	}
	err = files.Read(path, func(r io.Reader) error {
		content, err := io.ReadAll(r)
		if err == nil {
			decoded, err = decodeAs(format, content)
		}
		if err != nil {
			return unreadable(err)
		}
		return nil
	})
	return decoded, err
}

func unreadable(err error) error {
	return fmt.Errorf("the picture is cut short or damaged, or of a kind that must be saved as PNG first: %w", err)
}

func decodeAs(format string, content []byte) (image.Image, error) {
	switch format {
	case "jpeg":
		return decodeJPEG(content)
	case "tiff":
		return decodeTIFF(content)
	case "gif":
		return decodeGIF(content)
	}
	decoded, _, err := image.Decode(bytes.NewReader(content))
	if err == nil && format == "webp" {
		widenRange(decoded)
	}
	return decoded, err
}

// decodeGIF puts the first frame where it belongs on the file's canvas, the rest of which is transparent.
func decodeGIF(content []byte) (image.Image, error) {
	size, err := gif.DecodeConfig(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	frame, err := gif.Decode(bytes.NewReader(content))
	whole := image.Rect(0, 0, size.Width, size.Height)
	if err != nil || frame.Bounds() == whole {
		return frame, err
	}
	canvas := image.NewNRGBA(whole)
	draw.Draw(canvas, frame.Bounds(), frame, frame.Bounds().Min, draw.Src)
	return canvas, nil
}

// decodeJPEG turns a photo upright, as its EXIF data says.
func decodeJPEG(content []byte) (image.Image, error) {
	decoded, err := imaging.Decode(bytes.NewReader(content), imaging.AutoOrientation(true))
	// In a progressive scan of subsampled colors, package jpeg miscounts the blocks between restart markers.
	const progressiveFrame, restartInterval = "\xff\xc2\x00\x11", "\xff\xdd\x00\x04"
	has := func(marker string) bool { return bytes.Contains(content, []byte(marker)) }
	if err != nil && has(progressiveFrame) && has(restartInterval) {
		return nil, errors.New("it is a progressive JPEG with restart markers, want one without them, " +
			"which jpegtran -copy all makes of it without loss")
	}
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
