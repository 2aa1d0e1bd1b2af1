package main

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// trials returns a table of edges that cross the eye in one of four directions, give or take 20°. Each is bright or dark,
// and has its own speed. All receptors of a column see the same light, which is 0 for gray.
func trials(receptors []string) [][]string {
	const count, frames = 480, 20
	table, rng := [][]string{{"trial", "time", "direction"}}, rand.New(rand.NewPCG(1, 0))
	for _, at := range lattice() {
		for _, receptor := range receptors {
			table[0] = append(table[0], "stim_"+at.cell(receptor))
		}
	}
	directions := []string{"right", "up", "left", "down"}
	for trial := range count {
		sin, cos := math.Sincos((float64(90*(trial%4)-20) + 40*rng.Float64()) * math.Pi / 180)
		contrast, speed := math.Copysign(0.5+0.5*rng.Float64(), rng.NormFloat64()), 0.4+0.4*rng.Float64()
		for frame := range frames {
			row, front := []string{fmt.Sprint(trial + 1), fmt.Sprint(frame + 1), directions[trial%4]}, speed*float64(frame-frames/2)
			for _, at := range lattice() {
				x, y := float64(at.u)+float64(at.v)/2, float64(at.v)*math.Sqrt(3)/2
				light := fmt.Sprintf("%.2f", contrast*math.Tanh(2*(front-x*cos-y*sin)))
				for range receptors {
					row = append(row, light)
				}
			}
			table = append(table, row)
		}
	}
	return table
}
