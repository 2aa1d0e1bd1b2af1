package stepwise

import (
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// An entry of a matrix has a column, and points at where the network keeps its value.
type entry struct {
	column int
	value  *float32
}

// A product is a sparse matrix with other values in each lane.
type product struct {
	population *kernel.Population
	results    []int      // their places, with those that fill up a block
	values     []*float32 // of each weight of the kernel
	update     func()     // brings those values up to date, or is nil
	weights    []kernel.Lanes
	zeros      []float32
}

// newProduct adds a matrix whose columns stand for the neurons at some places. Each row is summed in the order of its columns.
func (p *Program) newProduct(places []int, rows [][]entry) *product {
	rank := make([]int, p.size)
	for column, place := range places {
		rank[place] = column
	}
	population, edges := kernel.NewPopulation(lists.Map(rows, func(row []entry) []int {
		return lists.Map(row, func(e entry) int { return places[e.column] })
	}), rank)
	m := &product{
		population: population, results: p.allot(population.Rows()),
		weights: make([]kernel.Lanes, len(edges)), zeros: make([]float32, population.Rows()),
	}
	m.values = lists.Map(edges, func(e [2]int) *float32 {
		if e[0] < 0 {
			return &m.zeros[0]
		}
		return rows[e[0]][e[1]].value
	})
	p.products = append(p.products, m)
	return m
}

func (m *product) load(lane int) {
	if m.update != nil {
		m.update()
	}
	for i, value := range m.values {
		m.weights[i][lane] = *value
	}
}

func (p *Program) multiply(m *product) {
	m.population.Mul(p.at(m.results), p.state, m.weights, m.zeros, p.scratch)
}
