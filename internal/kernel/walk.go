package kernel

import "unsafe"

// The bits of a grid's entry: three sensor readings of four bits each, and above
// them the state that a step ahead leads to.
const (
	sensors   = 3
	nextShift = 4 * sensors
	headings  = 4
)

// A Grid is a world for agents that step ahead or turn. A state is four times the
// number of a place, plus a heading; turning left adds one to the heading.
type Grid struct{ entries []uint32 }

// NewGrid returns the grid of the given number of places, where look gives a
// state's three readings, from 0 to 15, and the state that is a step ahead.
func NewGrid(places int, look func(state int) (first, second, third uint8, ahead int)) *Grid {
	require(0 < places && places*headings <= 1<<(32-nextShift), "a grid has too many places")
	g := &Grid{make([]uint32, places*headings)}
	for state := range g.entries {
		first, second, third, ahead := look(state)
		require(0 <= ahead && ahead < len(g.entries), "a grid leads outside itself")
		g.entries[state] = uint32(ahead)<<nextShift | uint32(third&15)<<8 | uint32(second&15)<<4 | uint32(first&15)
	}
	return g
}

// Walkers are Width agents in each of a group of grids.
type Walkers struct {
	grids           [Group]*uint32
	states, entries *[Group][Width]uint32 // on their own, so that they are aligned
}

// NewWalkers puts all agents into one state of each grid.
func NewWalkers(grids [Group]*Grid, state int) *Walkers {
	w := &Walkers{states: new([Group][Width]uint32), entries: new([Group][Width]uint32)}
	for g, grid := range grids {
		w.grids[g] = &grid.entries[0]
		for k := range Width {
			w.states[g][k], w.entries[g][k] = uint32(state), grid.entries[state]
		}
	}
	return w
}

// State returns where an agent is in one of the grids.
func (w *Walkers) State(grid, agent int) int { return int(w.states[grid][agent]) }

// Sense writes the three readings and, if there is room for seven values, the heading, one-hot.
func (w *Walkers) Sense(seen []Episodes) {
	require(len(seen) == sensors || len(seen) == sensors+headings, "walkers have three or seven senses")
	active.learning().sense(seen, w.states, w.entries)
}

// Move takes the action with the largest of three values: ahead, right or left.
// A tie goes to the first.
func (w *Walkers) Move(actions []Episodes) {
	require(len(actions) == 3, "walkers have three actions")
	active.learning().move(actions, w.states, w.entries, &w.grids)
}

func sensePlain(seen []Episodes, states, entries *[Group][Width]uint32) {
	for g := range Group {
		for k := range Width {
			for i := range seen {
				seen[i][g][k] = 0
				if i < sensors {
					seen[i][g][k] = float32(entries[g][k] >> (4 * i) & 15)
				} else if states[g][k]%headings == uint32(i-sensors) {
					seen[i][g][k] = 1
				}
			}
		}
	}
}

func movePlain(actions []Episodes, states, entries *[Group][Width]uint32, grids *[Group]*uint32) {
	for g := range Group {
		for k, state := range &states[g] {
			switch ahead, right, left := actions[0][g][k], actions[1][g][k], actions[2][g][k]; {
			case ahead >= right && ahead >= left:
				state = entries[g][k] >> nextShift
			case right >= left:
				state = state&^3 | (state+3)&3
			default:
				state = state&^3 | (state+1)&3
			}
			states[g][k], entries[g][k] = state, unsafe.Slice(grids[g], state+1)[state]
		}
	}
}
