package datasets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
)

// ReadIDX reads images and their labels from two IDX files of unsigned bytes,
// the format of MNIST, gzipped or not. With classes at 0, the largest label
// decides how many there are. The labels may also be QMNIST's, whose first column is the class.
// The images of a file whose name starts with "emnist" are turned upright.
func ReadIDX(imageFile, labelFile string, classes int) (*Set, error) {
	shape, pixels, err := readIDX(imageFile)
	if err != nil {
		return nil, err
	}
	if len(shape) < 2 {
		return nil, fmt.Errorf("%s has 1 dimension, as a label file has; want images, with 2 or more", imageFile)
	}
	labels, err := readIDXLabels(labelFile)
	if err != nil {
		return nil, err
	}
	if classes == 0 {
		classes = slices.Max(labels) + 1
	}
	s, err := samples.FromImages(pixels, shape[1:], labels, classes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", labelFile, err)
	}
	return s, nil
}

const (
	idxUnsignedByte, idxInt = 0x08, 0x0c
	qmnistColumns           = 8
	// trustedBytes is how much is allocated on a header's word alone.
	trustedBytes = 64 << 20
)

// idxWidths has the bytes of a value, for each type that can be read.
var idxWidths = map[byte]int{idxUnsignedByte: 1, idxInt: 4}

// readIDX reads images, and turns those of EMNIST upright.
func readIDX(path string) (shape []int, pixels []byte, err error) {
	shape, width, pixels, err := readIDXValues(path)
	if err != nil {
		return nil, nil, err
	}
	if width != 1 {
		return nil, nil, fmt.Errorf("%s has integers of %d bytes, want images of unsigned bytes", path, width)
	}
	if isEMNIST(path) && len(shape) == 3 && shape[1] == shape[2] {
		transpose(pixels, shape[1])
	}
	return shape, pixels, nil
}

func readIDXLabels(path string) (labels []int, err error) {
	shape, width, data, err := readIDXValues(path)
	switch {
	case err != nil:
		return nil, err
	case width == 1 && len(shape) != 1:
		return nil, fmt.Errorf("%s has %d dimensions, as an image file has; want labels, with 1", path, len(shape))
	case width == 1:
		return lists.Map(data, func(label byte) int { return int(label) }), nil
	case len(shape) != 1 && !slices.Equal(shape[1:], []int{qmnistColumns}):
		return nil, fmt.Errorf("%s has the shape %v, want one label for each image, or QMNIST's %d columns",
			path, shape, qmnistColumns)
	}
	for row := range slices.Chunk(data, len(data)/shape[0]) {
		labels = append(labels, int(int32(binary.BigEndian.Uint32(row))))
	}
	return labels, nil
}

// readIDXValues returns a file's values as they are stored, and the bytes that each takes.
func readIDXValues(path string) (shape []int, width int, data []byte, err error) {
	err = files.Read(path, func(r io.Reader) error {
		if shape, width, err = readIDXHeader(r); err != nil {
			return err
		}
		size := width * lists.Product(shape)
		for len(data) < size {
			have := len(data)
			more := min(size-have, max(have, trustedBytes))
			data = slices.Grow(data, more)[:have+more]
			if n, err := io.ReadFull(r, data[have:]); err != nil {
				return fmt.Errorf("the file is cut short or damaged: shape %v needs %d bytes, got %d: %w", shape, size, have+n, err)
			}
		}
		// Reading to the end makes gzip verify its checksum.
		switch _, err := io.ReadFull(r, make([]byte, 1)); {
		case err == nil:
			return fmt.Errorf("the file goes on after the %d bytes that shape %v needs", size, shape)
		case !errors.Is(err, io.EOF):
			return fmt.Errorf("the file is damaged: %w", err)
		}
		return nil
	})
	return shape, width, data, err
}

func readIDXHeader(r io.Reader) (shape []int, width int, err error) {
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return nil, 0, fmt.Errorf("the file is cut short in its header: %w", err)
	}
	width = idxWidths[magic[2]]
	if magic[0] != 0 || magic[1] != 0 || width == 0 || magic[3] == 0 {
		return nil, 0, fmt.Errorf("the file starts with % x, want 00 00 08 and a count of dimensions: "+
			"IDX of unsigned bytes or, with 0c for 08, of integers", magic)
	}
	dimensions := make([]uint32, magic[3])
	if err := binary.Read(r, binary.BigEndian, dimensions); err != nil {
		return nil, 0, fmt.Errorf("the file is cut short in its header: %w", err)
	}
	total := float64(width)
	for _, n := range dimensions {
		shape, total = append(shape, int(n)), total*float64(n)
	}
	if !(1 <= total && total <= limit.IDXBytes) {
		return nil, 0, fmt.Errorf("the header gives shape %v, want 1 byte to %d GiB in all", shape, limit.IDXBytes>>30)
	}
	return shape, width, nil
}
