package graph

import (
	"cmp"
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"

	gonum "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/topo"
)

// The metrics ignore weights.

// Undirected returns the graph in which each edge runs both ways, without loops and weights.
func (g *Graph) Undirected() *Graph {
	reversed := g.Wiring.Reversed()
	w := newEmpty(g.Len(), g.Len())
	for t := range g.Len() {
		both := slices.Concat(g.Wiring.into(t), reversed.into(t))
		slices.Sort(both)
		for _, s := range slices.Compact(both) {
			if int(s) != t {
				w.add(Edge{int(s), t})
			}
		}
	}
	w.finish()
	return &Graph{Wiring: w, Names: g.Names, Groups: g.Groups}
}

// Clustering returns the mean, over all neurons, of the share of a neuron's pairs
// of neighbors that are joined, in the undirected graph. A neuron with fewer than
// two neighbors counts as 0.
func (g *Graph) Clustering() float64 { return g.Undirected().clustering() }

// clustering is Clustering for a graph from Undirected.
func (g *Graph) clustering() float64 {
	w := g.Wiring
	degrees := w.InDegrees()
	// Looking only at neighbors of higher degree finds each triangle once, and
	// keeps hubs from costing the square of their degree.
	up := (&Graph{Wiring: w}).Keep(func(_ int, e Edge) bool {
		return cmp.Or(degrees[e.Source]-degrees[e.Target], e.Source-e.Target) > 0
	}).Wiring
	triangles, markedBy := make([]int, g.Len()), make([]int32, g.Len())
	for a := range g.Len() {
		for _, b := range up.into(a) {
			markedBy[b] = int32(a + 1)
		}
		for _, b := range up.into(a) {
			for _, c := range up.into(int(b)) {
				if markedBy[c] == int32(a+1) {
					triangles[a], triangles[b], triangles[c] = triangles[a]+1, triangles[b]+1, triangles[c]+1
				}
			}
		}
	}
	var sum float64
	for n, k := range degrees {
		if k > 1 {
			sum += 2 * float64(triangles[n]) / float64(k*(k-1))
		}
	}
	return sum / float64(g.Len())
}

// DistancesTo returns for each neuron the number of edges on its shortest path
// to one of the targets, or -1 if it has none.
func (g *Graph) DistancesTo(targets ...int) []int {
	distances := slices.Repeat([]int{-1}, g.Len())
	queue := slices.DeleteFunc(slices.Clone(targets), func(n int) bool { return n < 0 || n >= g.Len() })
	for _, n := range queue {
		distances[n] = 0
	}
	for i := 0; i < len(queue); i++ {
		for _, s := range g.Wiring.into(queue[i]) {
			if distances[s] < 0 {
				distances[s], queue = distances[queue[i]]+1, append(queue, int(s))
			}
		}
	}
	return distances
}

// Paths describes the shortest directed paths between different neurons.
type Paths struct {
	// Mean and Longest count edges, over the ordered pairs that have a path.
	Mean    float64 `json:"mean"`
	Longest int     `json:"longest"`
	// Reachable is the share of ordered pairs that have one.
	Reachable float64 `json:"reachable"`
	// Sampled says that the graph was too large to try every target.
	Sampled bool `json:"sampled"`
}

// pathWork is the number of neurons and edges, times targets, above which Paths samples.
const pathWork = 2e8

// Paths measures the shortest paths. On a large graph it draws targets from rng.
func (g *Graph) Paths(ctx context.Context, rng *rand.Rand) (Paths, error) {
	targets := Sample(g.Len(), max(64, pathWork/(g.Len()+g.Wiring.Len())), rng)
	p, pairs := Paths{Sampled: len(targets) < g.Len()}, 0.0
	for group := range slices.Chunk(targets, 64) {
		if err := ctx.Err(); err != nil {
			return Paths{}, err
		}
		for i, count := range g.pathCounts(group) {
			p.Mean, p.Longest, pairs = p.Mean+float64((i+1)*count), max(p.Longest, i+1), pairs+float64(count)
		}
	}
	if pairs > 0 {
		p.Mean, p.Reachable = p.Mean/pairs, pairs/float64(len(targets)*(g.Len()-1))
	}
	return p, nil
}

// pathCounts returns how many shortest paths to the targets have 1, 2, 3 and
// more edges. It searches from up to 64 targets at once, with a bit for each.
func (g *Graph) pathCounts(targets []int) (counts []int) {
	seen, fresh, next := make([]uint64, g.Len()), make([]uint64, g.Len()), make([]uint64, g.Len())
	for i, t := range targets {
		seen[t], fresh[t] = 1<<i, 1<<i
	}
	for frontier := targets; ; fresh, next = next, fresh {
		var reached []int
		count := 0
		for _, t := range frontier {
			for _, s := range g.Wiring.into(t) {
				if news := fresh[t] &^ seen[s]; news != 0 {
					if next[s] == 0 {
						reached = append(reached, int(s))
					}
					seen[s], next[s], count = seen[s]|news, next[s]|news, count+bits.OnesCount64(news)
				}
			}
			fresh[t] = 0
		}
		if count == 0 {
			return counts
		}
		counts, frontier = append(counts, count), reached
	}
}

// SmallWorldness returns σ = (C / Cr) / (L / Lr) for the undirected graph, where C
// is the clustering, L the mean path length, and Cr and Lr those of a random graph
// with as many neurons and edges. Cr is the density, and Lr is measured on up to
// ten random graphs. A σ well above 1 marks a small world. Without edges it is 0.
func (g *Graph) SmallWorldness(ctx context.Context, rng *rand.Rand) (float64, error) {
	u := g.Undirected()
	return smallWorldness(ctx, u, u.clustering(), rng)
}

func smallWorldness(ctx context.Context, u *Graph, clustering float64, rng *rand.Rand) (float64, error) {
	n, pairs := u.Len(), u.Wiring.Len()/2
	paths, err := u.Paths(ctx, rng)
	if err != nil || pairs == 0 {
		return 0, err
	}
	rounds, randomLength := max(1, min(10, pathWork/(n*(n+2*pairs)))), 0.0
	for range rounds {
		random := &Graph{Wiring: randomPairs(n, pairs, rng)}
		p, err := random.Undirected().Paths(ctx, rng)
		if err != nil {
			return 0, err
		}
		randomLength += p.Mean / float64(rounds)
	}
	density := float64(2*pairs) / float64(n*(n-1))
	return (clustering / density) / (paths.Mean / randomLength), nil
}

// randomPairs returns a wiring with one edge for each of m random pairs.
func randomPairs(n, m int, rng *rand.Rand) *Wiring {
	w := newEmpty(n, n)
	target, first := 1, 0 // the cells of a triangle: row t has t of them
	for _, cell := range Sample(n*(n-1)/2, m, rng) {
		for cell >= first+target {
			target, first = target+1, first+target
		}
		w.add(Edge{cell - first, target})
	}
	w.finish()
	return w
}

// WeakComponents returns the sets of neurons that are joined if directions are
// ignored, the largest first.
func (g *Graph) WeakComponents() [][]int { return g.Undirected().StrongComponents() }

// StrongComponents returns the sets of neurons that all have paths to each other,
// the largest first.
func (g *Graph) StrongComponents() [][]int { return components(topo.TarjanSCC(g.Gonum())) }

func components(sets [][]gonum.Node) [][]int {
	all := make([][]int, len(sets))
	for i, nodes := range sets {
		for _, n := range nodes {
			all[i] = append(all[i], int(n.ID()))
		}
		slices.Sort(all[i])
	}
	slices.SortFunc(all, func(a, b []int) int { return cmp.Or(len(b)-len(a), a[0]-b[0]) })
	return all
}
