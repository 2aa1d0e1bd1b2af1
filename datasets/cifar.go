package datasets

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/files"
)

// CIFAR10 returns Krizhevsky's 50,000 training and 10,000 test pictures, from the
// binary version, packed or unpacked. A sample is a red, a green and a blue
// plane of 32 × 32 pixels.
func CIFAR10(ctx context.Context) (Data, error) { return Finder{}.Open(ctx, "cifar-10") }

const (
	cifarArchive = "cifar-10-binary.tar.gz"
	cifarFolder  = "cifar-10-batches-bin"
	cifarRecord  = 1 + 3*32*32 // a label and the pixels
	maxCIFARFile = 100_000 * cifarRecord
)

// cifarBatches are the files of the training set, and last that of the test set.
var cifarBatches = []string{"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin", "data_batch_5.bin", "test_batch.bin"}

// cifarUnpacked are the signs of an unpacked copy.
var cifarUnpacked = []string{cifarBatches[0], filepath.Join(cifarFolder, cifarBatches[0])}

// cifarParts collects the batch files, in whatever order they come.
type cifarParts struct {
	pixels, labels [6][]byte
}

func (p *cifarParts) read(i int, r io.Reader, classes int) error {
	content, err := io.ReadAll(io.LimitReader(r, maxCIFARFile+1))
	if err != nil {
		return err
	}
	if len(content) == 0 || len(content)%cifarRecord != 0 {
		return fmt.Errorf("the file is cut short or of another kind: it has %d bytes, want records of %d", len(content), cifarRecord)
	}
	p.pixels[i], p.labels[i] = content[:0], nil // the pixels close up in place
	for record := range slices.Chunk(content, cifarRecord) {
		if int(record[0]) >= classes {
			return fmt.Errorf("sample %d has label %d, want 0 to %d", len(p.labels[i]), record[0], classes-1)
		}
		p.labels[i] = append(p.labels[i], record[0])
		p.pixels[i] = append(p.pixels[i], record[1:]...)
	}
	return nil
}

func (p *cifarParts) readFolder(dir string, classes int) error {
	for _, sign := range cifarUnpacked {
		if first, found := locate(dir, sign); found {
			var errs []error
			for i, name := range cifarBatches {
				errs = append(errs, files.Read(filepath.Join(filepath.Dir(first), name), func(r io.Reader) error { return p.read(i, r, classes) }))
			}
			return errors.Join(errs...)
		}
	}
	archive, _ := locate(dir, cifarArchive)
	return files.Read(archive, func(r io.Reader) error { return p.readArchive(r, classes) })
}

func (p *cifarParts) readArchive(r io.Reader, classes int) error {
	for entries := tar.NewReader(r); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if i := slices.Index(cifarBatches, path.Base(entry.Name)); i >= 0 {
			if err := p.read(i, entries, classes); err != nil {
				return fmt.Errorf("%s: %w", entry.Name, err)
			}
		}
	}
	if i := slices.IndexFunc(p.labels[:], func(labels []byte) bool { return labels == nil }); i >= 0 {
		return fmt.Errorf("the archive has no %s, want the binary version", cifarBatches[i])
	}
	_, err := io.Copy(io.Discard, r) // to the end, where gzip verifies its checksum
	return err
}

func readCIFAR(dir string, classes int) (data Data, err error) {
	var p cifarParts
	if err := p.readFolder(dir, classes); err != nil {
		return Data{}, err
	}
	shape := []int{3, 32, 32}
	if data.Train, err = samples.FromImages(slices.Concat(p.pixels[:5]...), shape, slices.Concat(p.labels[:5]...), classes); err == nil {
		data.Test, err = samples.FromImages(p.pixels[5], shape, p.labels[5], classes)
	}
	return data, err
}
