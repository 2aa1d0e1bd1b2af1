// Package runs keeps a run in a folder: it locks that, records the recipe, and replaces an earlier run safely.
package runs

import (
	"fmt"
	"os"
	"strings"

	"github.com/coppice-ml/coppice/internal/limit"
)

// The files of a run folder.
const (
	SpecFile       = "run.json"
	CheckpointFile = "checkpoint.safetensors"
	ModelFile      = "model.safetensors"
	ResultFile     = "result.json"
	CurveFile      = "learning-curve.png"
	HistoryFile    = "history.json"
	EssentialFile  = "essential.safetensors"
	SmallestFile   = "smallest.safetensors"
	lockFile       = ".lock"
	// stagingDir holds a run that is to replace the folder's, until it has its result.
	stagingDir = ".replacement"
)

// EpochFile returns the name of the model after some epochs. That of epoch 0, before
// any training or pruning, is always kept.
func EpochFile(epoch int) string { return fmt.Sprintf("epoch-%d.safetensors", epoch) }

// TrainingFiles returns those that a training writes, besides its record.
func TrainingFiles(epochs int, keepEpochs, pictures bool) []string {
	names := []string{CheckpointFile, ModelFile, ResultFile, EpochFile(0)}
	if pictures {
		names = append(names, CurveFile)
	}
	for epoch := 1; keepEpochs && epoch <= min(epochs, limit.KeptEpochs); epoch++ {
		names = append(names, EpochFile(epoch))
	}
	return names
}

// evolutionFiles returns those that an evolution of the first release wrote, besides its record.
func evolutionFiles(essential, pictures, isMaze bool) []string {
	names := []string{CheckpointFile, ModelFile, ResultFile, HistoryFile}
	if essential {
		names = append(names, EssentialFile)
	}
	if !pictures {
		return names
	}
	if essential {
		names = append(names, "essential-wiring.png")
	}
	if isMaze {
		names = append(names, "path.png", "path.gif")
	}
	return append(names, "evolution.png", "weights.png", "wiring.png")
}

// IsModel reports whether a path names a model file or a run folder.
func IsModel(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || strings.HasSuffix(strings.ToLower(path), ".safetensors")
}
