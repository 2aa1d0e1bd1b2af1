package graph

// Dense returns a copy of the layer with all possible edges, of which the new ones have the weight zero.
// The edge from source s to target t is then number t × sources + s.
func (l *Layer) Dense() (_ *Layer, err error) {
	dense := *l
	if dense.Wiring, err = Full(l.Wiring.Sources(), l.Wiring.Targets()); err != nil {
		return nil, err
	}
	dense.Weights, dense.Dormant, dense.DormantWeights = make([]float32, dense.Wiring.Len()), nil, nil
	for i, e := range l.Wiring.All() {
		dense.Weights[e.Target*l.Wiring.Sources()+e.Source] = l.Weights[i]
	}
	return &dense, nil
}

// Dense returns a copy of the circuit in which each budgeted layer that is not frozen is [Layer.Dense].
func (c *Circuit) Dense() (_ *Circuit, err error) {
	dense := c.Clone()
	for i, l := range dense.Layers {
		if err == nil && !l.Auxiliary && !l.Frozen {
			dense.Layers[i], err = l.Dense()
		}
	}
	return dense, err
}

// EditTo returns the edit that leaves the layer with just some edges. Those that it has keep their weights and slots.
func (l *Layer) EditTo(edges []Edge) Edit {
	edit, stays := Edit{Layer: l.Name}, make([]bool, l.Wiring.Len())
	for _, e := range edges {
		if i, has := l.Wiring.Find(e); has {
			stays[i] = true
		} else {
			edit.Add = append(edit.Add, e)
		}
	}
	for i, e := range l.Wiring.All() {
		if !stays[i] {
			edit.Remove = append(edit.Remove, e)
		}
	}
	return edit
}
