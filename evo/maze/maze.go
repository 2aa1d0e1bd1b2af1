// Package maze is the experiment of Gerum et al. 2020: its mazes, its six
// conditions, and the two harder tasks that it proposes.
package maze

import (
	"math/rand/v2"

	"github.com/coppice-ml/coppice/internal/kernel"
)

// The paper's numbers.
const (
	Height = 22
	Steps  = 400
	sight  = 10
)

// A Heading is a direction. Turning left leads to the next.
type Heading int

// The headings. North is toward larger y.
const (
	East Heading = iota
	North
	West
	South
)

// Delta returns the step that a heading stands for.
func (h Heading) Delta() (dx, dy int) { return [4]int{1, 0, -1, 0}[h&3], [4]int{0, 1, 0, -1}[h&3] }

// A Pose is where an agent is.
type Pose struct {
	X, Y    int
	Heading Heading
	// Returning says that it has reached the far end of a maze that leads there and back.
	Returning bool
}

// start is where every agent begins.
var start = Pose{X: 1, Y: Height / 2}

// A Maze is a corridor with walls from both sides, each of which leaves a gap.
type Maze struct {
	walls   [][Height]bool
	andBack bool
}

// generate draws a maze. Every 2 to 10 cells stands a wall of 4 to 20, the border
// counted, which comes from the same side as the last with probability 0.25.
func generate(width int, andBack bool, rng *rand.Rand) *Maze {
	m := &Maze{make([][Height]bool, width), andBack}
	for x := range m.walls {
		for y := range Height {
			m.walls[x][y] = x == 0 || x == width-1 || y == 0 || y == Height-1
		}
	}
	north := rng.IntN(2) == 0
	for x := 2 + rng.IntN(9); x < width-1; x += 2 + rng.IntN(9) {
		north = north != (rng.Float64() >= 0.25)
		for y := range 4 + rng.IntN(17) {
			if north {
				y = Height - 1 - y
			}
			m.walls[x][y] = true
		}
	}
	return m
}

// Width returns the number of columns, with the border.
func (m *Maze) Width() int { return len(m.walls) }

// Wall reports whether a cell is a wall. All cells outside the maze are.
func (m *Maze) Wall(x, y int) bool {
	return x < 0 || x >= m.Width() || y < 0 || y >= Height || m.walls[x][y]
}

// look returns the free cells to the left, ahead and to the right, up to the range of sight.
func (m *Maze) look(p Pose) (free [3]int) {
	for i := range free {
		dx, dy := (p.Heading + Heading(1-i)).Delta()
		for free[i] < sight && !m.Wall(p.X+(free[i]+1)*dx, p.Y+(free[i]+1)*dy) {
			free[i]++
		}
	}
	return free
}

// ahead returns the pose after a step forward, which a wall stops.
func (m *Maze) ahead(p Pose) Pose {
	if dx, dy := p.Heading.Delta(); !m.Wall(p.X+dx, p.Y+dy) {
		p.X, p.Y = p.X+dx, p.Y+dy
		p.Returning = p.Returning || m.andBack && p.X == m.Width()-2
	}
	return p
}

func (p Pose) turned(left Heading) Pose {
	p.Heading = (p.Heading + left) & 3
	return p
}

// distance returns the score of a pose: the columns covered, there and perhaps back.
func (m *Maze) distance(p Pose) int {
	if p.Returning {
		return 2*(m.Width()-2) - p.X - 1
	}
	return p.X - 1
}

// Optimum returns the distance that the best possible actions cover in some steps.
func (m *Maze) Optimum(steps int) (best int) {
	seen := make([]bool, 8*m.Width()*Height)
	for frontier := []Pose{start}; steps > 0 && len(frontier) > 0; steps-- {
		var next []Pose
		for _, p := range frontier {
			for _, q := range []Pose{m.ahead(p), p.turned(1), p.turned(-1)} {
				if !seen[m.state(q)] {
					seen[m.state(q)], next, best = true, append(next, q), max(best, m.distance(q))
				}
			}
		}
		frontier = next
	}
	return best
}

// state and pose convert to and from the states of the maze's grid.
func (m *Maze) state(p Pose) int {
	if p.Returning {
		p.X += m.Width()
	}
	return (p.X*Height+p.Y)*4 + int(p.Heading)
}

func (m *Maze) pose(state int) Pose {
	p := Pose{X: state / 4 / Height, Y: state / 4 % Height, Heading: Heading(state % 4)}
	if p.X >= m.Width() {
		p.X, p.Returning = p.X-m.Width(), true
	}
	return p
}

// strides are what a step ahead adds to a state, by heading.
var strides = [4]int{East: 4 * Height, North: 4, West: -4 * Height, South: -4}

// freeAhead returns the free cells ahead, up to the range of sight, for each state on the way there.
func (m *Maze) freeAhead() []uint8 {
	free, cells := make([]uint8, 4*m.Width()*Height), m.Width()*Height
	extend := func(cell int, h Heading) {
		state, next := 4*cell+int(h), cell+strides[h]/4
		if !m.walls[next/Height][next%Height] {
			free[state] = min(1+free[state+strides[h]], sight)
		}
	}
	for cell := Height; cell < cells-Height; cell++ { // without the first and the last column, which are walls
		extend(cell, West)
		extend(cell, South)
		extend(cells-1-cell, East)
		extend(cells-1-cell, North)
	}
	return free
}

// grid returns the maze as a table for the kernels.
func (m *Maze) grid() *kernel.Grid {
	free, places := m.freeAhead(), m.Width()*Height
	if m.andBack {
		places *= 2
	}
	farEnd := 4 * Height * (m.Width() - 2)
	return kernel.NewGrid(places, func(state int) (left, ahead, right uint8, next int) {
		there, next := state, state
		if state >= len(free) {
			there -= len(free)
		}
		if free[there] > 0 {
			next += strides[state&3]
		}
		if m.andBack && free[there] > 0 && farEnd <= next && next < len(free) {
			next += len(free)
		}
		return free[there&^3|(there+1)&3], free[there], free[there&^3|(there+3)&3], next
	})
}
