package datasets_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/coppice-ml/coppice/datasets"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestCIFAR10(t *testing.T) {
	record := func(label byte) []byte { // full red, no green, a fifth of blue
		return slices.Concat([]byte{label}, bytes.Repeat([]byte{255}, 1024), make([]byte, 1024), bytes.Repeat([]byte{51}, 1024))
	}
	batches := fstest.MapFS{"cifar-10-batches-bin/test_batch.bin": {Data: record(9)}}
	for i := range byte(5) {
		batches[fmt.Sprintf("cifar-10-batches-bin/data_batch_%d.bin", i+1)] = &fstest.MapFile{Data: slices.Concat(record(i), record(8))}
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	OK(t, w.AddFS(batches))
	OK(t, w.Close())

	open := func(files fstest.MapFS) (datasets.Data, error) {
		t.Setenv("COPPICE_DATA", t.TempDir())
		OK(t, os.CopyFS(filepath.Join(os.Getenv("COPPICE_DATA"), "cifar-10"), files))
		return datasets.CIFAR10(t.Context())
	}
	packed := []byte(gzipped(archive.String()))
	for _, files := range []fstest.MapFS{batches, {"cifar-10-binary.tar.gz": {Data: packed}}} {
		data := Must(open(files))
		sample := data.Train.Sample(7)
		Near(t, "planes", []float32{sample[0], sample[1023], sample[1024], sample[3071]}, []float64{1, 1, 0, 0.2}, 1e-7)
		if data.Train.Len() != 10 || data.Train.Label(6) != 3 || data.Test.Classes()[data.Test.Label(0)] != "truck" {
			t.Errorf("%d samples, label %d, test label %d", data.Train.Len(), data.Train.Label(6), data.Test.Label(0))
		}
	}
	Fails(t, Err(open(fstest.MapFS{"cifar-10-binary.tar.gz": {Data: packed[:len(packed)-9]}})), "tar.gz", "EOF")
	batches["cifar-10-batches-bin/test_batch.bin"].Data = record(10)
	Fails(t, Err(open(batches)), "test_batch.bin", "label 10")
	batches["cifar-10-batches-bin/test_batch.bin"].Data = record(1)[:3000]
	Fails(t, Err(open(batches)), "test_batch.bin", "3000 bytes")
}
