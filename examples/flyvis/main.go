// Command flyvis lays the fly's visual circuit of Lappalainen et al. 2024 out on a small eye, and shows it moving edges.
//
//	go run ./examples/flyvis fib25-fib19_v2.2.json FOLDER
//
// The file, from github.com/TuragaLab/flyvis, has the synapses between cell types by the offset of their columns.
// The command writes synapses.csv, neurons.csv, and the trials as edges.csv.
package main

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// radius is that of the hexagonal lattice, which then has 37 columns.
const radius = 3

type circuit struct {
	Nodes []struct {
		Name string
		// Pattern is such as ["stride", [3, 2]].
		Pattern [2]json.RawMessage
	}
	Edges []struct {
		Src, Tar string
		Alpha    int // the sign
		// Offsets has pairs of [du, dv] and a number of synapses.
		Offsets [][2]json.RawMessage
	}
	Receptors []string `json:"input_units"`
}

type column struct{ u, v int }

func (c column) cell(kind string) string { return fmt.Sprintf("%s(%d %d)", kind, c.u, c.v) }

func lattice() (columns []column) {
	for u := -radius; u <= radius; u++ {
		for v := max(-radius, -radius-u); v <= min(radius, radius-u); v++ {
			columns = append(columns, column{u, v})
		}
	}
	return columns
}

func (c circuit) neurons() (table [][]string, err error) {
	table = [][]string{{"id", "cell_type"}}
	for _, node := range c.Nodes {
		var stride [2]int
		if err := json.Unmarshal(node.Pattern[1], &stride); err != nil || min(stride[0], stride[1]) < 1 {
			return nil, fmt.Errorf("the pattern of %s is %s, want two strides", node.Name, node.Pattern[1])
		}
		for _, at := range lattice() {
			if at.u%stride[0] == 0 && at.v%stride[1] == 0 {
				table = append(table, []string{at.cell(node.Name), node.Name})
			}
		}
	}
	return table, nil
}

func (c circuit) synapses(neurons [][]string) (table [][]string, err error) {
	exists := map[string]bool{}
	for _, row := range neurons {
		exists[row[0]] = true
	}
	table = [][]string{{"pre", "post", "synapses", "sign"}}
	for _, e := range c.Edges {
		for _, pair := range e.Offsets {
			var offset [2]int
			if err := json.Unmarshal(pair[0], &offset); err != nil {
				return nil, err
			}
			for _, at := range lattice() {
				pre, post := at.cell(e.Src), column{at.u + offset[0], at.v + offset[1]}.cell(e.Tar)
				if exists[pre] && exists[post] {
					table = append(table, []string{pre, post, string(pair[1]), fmt.Sprint(e.Alpha)})
				}
			}
		}
	}
	return table, nil
}

func write(folder, name string, rows [][]string) error {
	f, err := os.Create(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	return errors.Join(csv.NewWriter(f).WriteAll(rows), f.Close())
}

func run(path, folder string) error {
	var c circuit
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := errors.Join(json.Unmarshal(text, &c), os.MkdirAll(folder, 0o755)); err != nil {
		return err
	}
	neurons, err := c.neurons()
	if err != nil {
		return err
	}
	synapses, err := c.synapses(neurons)
	if err != nil {
		return err
	}
	return errors.Join(
		write(folder, "neurons.csv", neurons),
		write(folder, "synapses.csv", synapses),
		write(folder, "edges.csv", trials(c.Receptors)),
	)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("want the JSON file of the circuit, and a folder to write to")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
