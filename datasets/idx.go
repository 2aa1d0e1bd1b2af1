package datasets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
)

// ReadIDX reads images and their labels from two IDX files of unsigned bytes,
// the format of MNIST, gzipped or not. With classes at 0, the largest label
// decides how many there are. The images of a file whose name starts with "emnist" are turned upright.
func ReadIDX(imageFile, labelFile string, classes int) (*Set, error) {
	shape, pixels, err := readIDX(imageFile)
	if err != nil {
		return nil, err
	}
	if len(shape) < 2 {
		return nil, fmt.Errorf("%s has 1 dimension, as a label file has; want images, with 2 or more", imageFile)
	}
	labelShape, labels, err := readIDX(labelFile)
	if err != nil {
		return nil, err
	}
	if len(labelShape) != 1 {
		return nil, fmt.Errorf("%s has %d dimensions, as an image file has; want labels, with 1", labelFile, len(labelShape))
	}
	if classes == 0 {
		classes = int(slices.Max(labels)) + 1
	}
	s, err := samples.FromImages(pixels, shape[1:], labels, classes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", labelFile, err)
	}
	return s, nil
}

const (
	idxUnsignedByte = 0x08
	maxIDXBytes     = 16 << 30
	// trustedBytes is how much is allocated on a header's word alone.
	trustedBytes = 64 << 20
)

func readIDX(path string) (shape []int, data []byte, err error) {
	err = files.Read(path, func(r io.Reader) error {
		var size int
		if shape, size, err = readIDXHeader(r); err != nil {
			return err
		}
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
	if err == nil && isEMNIST(path) && len(shape) == 3 && shape[1] == shape[2] {
		transpose(data, shape[1])
	}
	return shape, data, err
}

func readIDXHeader(r io.Reader) (shape []int, size int, err error) {
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return nil, 0, fmt.Errorf("the file is cut short in its header: %w", err)
	}
	if [3]byte(magic[:]) != [3]byte{0, 0, idxUnsignedByte} || magic[3] == 0 {
		return nil, 0, fmt.Errorf("the file starts with % x, want 00 00 08 and a count of dimensions: IDX of unsigned bytes", magic)
	}
	dimensions := make([]uint32, magic[3])
	if err := binary.Read(r, binary.BigEndian, dimensions); err != nil {
		return nil, 0, fmt.Errorf("the file is cut short in its header: %w", err)
	}
	total := 1.0
	for _, n := range dimensions {
		shape, total = append(shape, int(n)), total*float64(n)
	}
	if !(1 <= total && total <= maxIDXBytes) {
		return nil, 0, fmt.Errorf("the header gives shape %v, want 1 byte to %d GiB in all", shape, maxIDXBytes>>30)
	}
	return shape, int(total), nil
}
