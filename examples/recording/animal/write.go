package animal

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/stat"
)

// noise is that of a trace, beside the deviation of its signal. The best fit then has a correlation of about 0.98.
const noise = 0.2

// Write records some trials into a folder, as traces.csv, and describes the neurons in neurons.csv.
func (a *Animal) Write(folder string, trials int) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	neurons := [][]string{{"id", "sign", "seen"}}
	for place, n := range a.rng.Perm(a.Len()) {
		neurons = append(neurons, []string{a.Name(n), fmt.Sprint(a.signs[n]), fmt.Sprint(place%3 == 0)})
	}
	return errors.Join(writeTable(filepath.Join(folder, "neurons.csv"), neurons), writeTable(filepath.Join(folder, "traces.csv"), a.traces(trials)))
}

// traces returns a table with a row for each frame. Each neuron has a gain, an offset and noise.
func (a *Animal) traces(trials int) [][]string {
	table, calcium := [][]string{{"trial", "time"}}, make([][]float64, a.Len())
	for _, n := range a.stimulated {
		table[0] = append(table[0], "stim_"+a.Name(n))
	}
	for trial := range trials {
		stimuli, levels := a.trial()
		for frame := range frames {
			row := []string{fmt.Sprint(trial + 1), fmt.Sprint(frame + 1)}
			for _, x := range stimuli[frame] {
				row = append(row, fmt.Sprint(x))
			}
			table = append(table, row)
			for n, level := range levels[frame] {
				calcium[n] = append(calcium[n], level)
			}
		}
	}
	for n, levels := range calcium {
		mean, deviation := stat.MeanStdDev(levels, nil)
		gain, offset := a.factor()/max(deviation, 1e-6), a.rng.Float64()
		table[0] = append(table[0], a.Name(n))
		for i, level := range levels {
			trace := offset + gain*(level-mean+noise*max(deviation, 1e-6)*a.rng.NormFloat64())
			table[i+1] = append(table[i+1], fmt.Sprintf("%.3f", trace))
		}
	}
	return table
}

func writeTable(path string, rows [][]string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(csv.NewWriter(f).WriteAll(rows), f.Close())
}
