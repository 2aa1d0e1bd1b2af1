package plots

import (
	"context"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/seed"
)

type point struct{ x, y float64 }

// settle places neurons within the unit circle, by the forces of Fruchterman and Reingold.
func settle(ctx context.Context, g *graph.Graph) ([]point, error) {
	n := g.Len()
	places, rng := make([]point, n), seed.Stream(0, "layout")
	for i := range places {
		places[i] = point{rng.NormFloat64(), rng.NormFloat64()}
	}
	const rounds = 200
	springs, ideal := g.Undirected().Wiring, 1/math.Sqrt(float64(n))
	for round := range rounds {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		limit := 0.2 * float64(rounds-round) / rounds
		for i, f := range forces(places, springs, ideal) {
			share := min(1, limit/math.Hypot(f.x, f.y))
			places[i].x, places[i].y = places[i].x+share*f.x, places[i].y+share*f.y
		}
	}
	return normalized(places), nil
}

func forces(places []point, springs *graph.Wiring, ideal float64) []point {
	f := make([]point, len(places))
	for i, a := range places {
		f[i] = point{-a.x / 2, -a.y / 2} // keeps loose parts in sight
		for _, b := range places {
			dx, dy := a.x-b.x, a.y-b.y
			push := ideal * ideal / (dx*dx + dy*dy + 1e-9)
			f[i].x, f[i].y = f[i].x+push*dx, f[i].y+push*dy
		}
	}
	// Weaker springs keep a graph of high degree from collapsing.
	stiffness := float64(len(places)) / float64(springs.Len()+1) / ideal
	for _, e := range springs.All() {
		dx, dy := places[e.Source].x-places[e.Target].x, places[e.Source].y-places[e.Target].y
		pull := stiffness * math.Hypot(dx, dy)
		f[e.Target].x, f[e.Target].y = f[e.Target].x+pull*dx, f[e.Target].y+pull*dy
	}
	return f
}

// normalized scales places to the unit circle, and draws the outliers in to its edge.
func normalized(places []point) []point {
	var radii []float64
	for _, p := range places {
		radii = append(radii, math.Hypot(p.x, p.y))
	}
	bulk := slices.Sorted(slices.Values(radii))[len(radii)*4/5] / 0.8
	for i, p := range places {
		scale := max(bulk, radii[i])
		places[i] = point{p.x / scale, p.y / scale}
	}
	return places
}
