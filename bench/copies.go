package bench

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/runs"
)

// copies returns a warning for each variant that gives the same model as an earlier one.
// Some setting that tells the two apart then has no effect, and comparing them tests nothing.
func (s Store) copies(p *Plan) (warnings []Failure) {
	type outcome struct {
		seed    uint64
		tensors string
	}
	first := map[outcome]int{} // the variant that gave it
	for i, v := range p.Variants {
		for _, alias := range v.Aliases {
			reason := fmt.Sprintf("it has the same recipe as %q, and is reported as that", v.Label)
			warnings = append(warnings, Failure{Label: alias, Reason: reason})
		}
		shared := map[int][]string{} // seeds, by the earlier variant
		for _, seed := range slices.Sorted(maps.Keys(v.Keys)) {
			tensors, err := s.hashTensors(v.Keys[seed])
			if err != nil { // a run may be missing
				continue
			}
			earlier, seen := first[outcome{seed, tensors}]
			if !seen {
				first[outcome{seed, tensors}] = i
				continue
			}
			if isDense := v.Settings["density"] == "1"; isDense && v.Settings["prune"] != p.Variants[earlier].Settings["prune"] {
				continue // each strategy has the same baseline
			}
			shared[earlier] = append(shared[earlier], strconv.FormatUint(seed, 10))
		}
		for _, earlier := range slices.Sorted(maps.Keys(shared)) {
			seeds := strings.Join(shared[earlier], ", ")
			reason := fmt.Sprintf("it gives the same model as %q, with seed %s", p.Variants[earlier].Label, seeds)
			warnings = append(warnings, Failure{Label: v.Label, Reason: reason})
		}
	}
	return warnings
}

// hashTensors returns a hash of the edges and parameters of a run's model. It leaves out the file's header,
// which also tells how the model came about.
func (s Store) hashTensors(key string) (string, error) {
	hash := sha256.New()
	err := files.Read(filepath.Join(s.RunDir(key), runs.ModelFile), func(r io.Reader) error {
		var headerSize int64
		if err := binary.Read(r, binary.LittleEndian, &headerSize); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, r, headerSize); err != nil {
			return err
		}
		_, err := io.Copy(hash, r)
		return err
	})
	return string(hash.Sum(nil)), err
}
