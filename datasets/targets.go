package datasets

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice-ml/coppice/internal/files"
)

// isTargetFile reports whether what --target names is a file, by its extension.
func isTargetFile(name string) bool {
	return slices.Contains([]string{".npy", ".csv", ".tsv", ".txt"}, files.Extension(name))
}

// beside returns the path of a file of targets, which may also lie in the folder of its features.
func beside(features, targets string) string {
	if _, err := os.Stat(targets); err != nil && !filepath.IsAbs(targets) {
		return filepath.Join(filepath.Dir(features), targets)
	}
	return targets
}

func sameFile(a, b string) bool { return filepath.Clean(a) == filepath.Clean(b) }
