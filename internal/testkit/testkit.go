// Package testkit has the helpers that the tests of several packages share.
package testkit

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// Must returns a value whose making a test does not expect to fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OK fails the test if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fails checks that there is an error, and that it mentions each of the parts.
func Fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one that mentions %q", parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %q, want it to mention %q", err, part)
		}
	}
}

// Err returns the error of a call with two results.
func Err[T any](_ T, err error) error { return err }

// Near checks that two slices agree within tolerance × (1 + |want|).
func Near[A, B float32 | float64](t testing.TB, what string, got []A, want []B, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if g, w := float64(got[i]), float64(want[i]); !(math.Abs(g-w) <= tolerance*(1+math.Abs(w))) {
			t.Fatalf("%s[%d] = %g, want %g", what, i, g, w)
		}
	}
}

// Rand returns a seeded random source.
func Rand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// Normal returns n values from the standard normal distribution.
func Normal(rng *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(rng.NormFloat64())
	}
	return values
}

// Blobs returns samples that are easy to classify: noise around one point for each class.
func Blobs(seed uint64, samples, features, classes int) (rows [][]float32, labels []int) {
	centers, rng := Normal(Rand(0), classes*features), Rand(seed)
	for i := range samples {
		row := Normal(rng, features)
		for k := range row {
			row[k] = 0.5*row[k] + centers[i%classes*features+k]
		}
		rows, labels = append(rows, row), append(labels, i%classes)
	}
	return rows, labels
}

// OnEachKernel runs a test once on each kernel path that this processor has.
func OnEachKernel(t *testing.T, test func(t *testing.T)) {
	for _, name := range kernel.Paths() {
		t.Run(name, func(t *testing.T) {
			defer kernel.Use(name)()
			test(t)
		})
	}
}

// Write puts a file into a new temporary folder and returns its path.
func Write[T string | []byte](t testing.TB, name string, content T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	OK(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Shared returns the path of a real data file under $COPPICE_DATA, or skips the test.
func Shared(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("COPPICE_DATA")
	if _, err := os.Stat(filepath.Join(root, name)); root == "" || err != nil {
		t.Skipf("skipped: this test needs %s under $COPPICE_DATA", name)
	}
	return filepath.Join(root, name)
}

// Allocated returns the bytes that a call allocates, freed or not.
func Allocated(call func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Offline runs a package's tests with downloads forbidden, and exits.
func Offline(m *testing.M) {
	if err := os.Setenv("COPPICE_OFFLINE", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
