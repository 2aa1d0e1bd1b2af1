package main

import (
	"math"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/pruning"
)

type gates struct{ pruning.Prune }

func gate(logit float32) float32 { return float32(1 / (1 + math.Exp(-3-float64(logit)))) } // which starts nearly open

var gating = gates{pruning.Prune{Score: pruning.EachLayer(func(v *pruning.View, l *graph.Layer) ([]float32, error) {
	scores := make([]float32, len(l.Weights))
	for i, logit := range v.Slot(l, "logit") {
		scores[i] = max(l.Weights[i], -l.Weights[i]) * gate(logit)
	}
	return scores, nil
})}}

func (gates) Learns(pruning.Clock) bool { return true }

func (gates) Forward(m *pruning.Mask) {
	for i, logit := range m.Slot("logit") {
		m.Used[i] = m.Weights[i] * gate(logit)
	}
}

func (gates) Backward(m *pruning.Mask) {
	const penalty = 1e-5
	logits, gradients := m.PerEdge("logit", 0.02)
	for i, logit := range logits {
		open := gate(logit)
		gradients[i] = (m.Gradient[i]*m.Weights[i] + penalty) * open * (1 - open)
		m.Gradient[i] *= open
	}
}
