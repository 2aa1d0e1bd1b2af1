package experiment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// A Cache keeps data and fingerprints for many runs. The zero value is ready.
type Cache struct{ loads sync.Map }

// cached calls load once for each key, if there is a cache.
func cached[T any](c *Cache, key any, load func() (T, error)) (T, error) {
	if c == nil {
		return load()
	}
	once, _ := c.loads.LoadOrStore(key, sync.OnceValues(load))
	return once.(func() (T, error))()
}

// fingerprintOf returns a short hash of some values.
func fingerprintOf(values ...any) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%#v", values)
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// fingerprint is fingerprintOf for the values that describe yields, once for each key.
func (c *Cache) fingerprint(key string, describe func() ([]any, error)) (string, error) {
	return cached(c, [2]string{"fingerprint", key}, func() (string, error) {
		values, err := describe()
		return fingerprintOf(values...), err
	})
}

func describeGraph(g *graph.Graph, err error) ([]any, error) {
	if g == nil {
		return nil, err
	}
	start, source := g.Wiring.Rows()
	values := []any{start, source, g.Weights, g.Names, g.Groups}
	if gaps, _ := describeGraph(g.Gaps, nil); gaps != nil || g.Labels != nil {
		values = append(values, gaps, g.Labels, g.Signs)
	}
	if g.Unsigned != nil {
		values = append(values, g.Unsigned.Edges())
	}
	return values, err
}

// describeModel covers a model and, in a run folder, the one that a ticket is rewound to.
func describeModel(path string, rewound func() (*layers.Network, error)) ([]any, error) {
	net, err := LoadModel(path)
	if err != nil {
		return nil, err
	}
	content, err := net.MarshalBinary()
	values := []any{sha256.Sum256(content)}
	if info, statErr := os.Stat(path); rewound != nil && statErr == nil && info.IsDir() {
		if earlier, err := rewound(); err == nil { // if not, the run will say so
			for _, p := range earlier.Params() {
				values = append(values, p.Values())
			}
		}
	}
	return values, err
}

// An Identity is what a sweep knows of a run before it starts.
type Identity[S Spec | EvoSpec] struct {
	// Recipe has the defaults filled in, but for those that a parent which is yet to run decides.
	Recipe S
	// Content is the recipe with a fingerprint in place of each path. Runs of one content give one result.
	Content S
	// Unused are the settings that were given and do not apply. The recipe lacks them.
	Unused []setting.Unused
}

// Identify checks a spec without running it.
func (c Catalog) Identify(ctx context.Context, spec Spec, options Options) (id Identity[Spec], err error) {
	r := c.newResolver(ctx, spec, options)
	r.planning = true
	if err := r.settings().Resolve(setting.DropUnused(&id.Unused)); err != nil {
		return id, err
	}
	if _, err := c.config(*r.Spec); err != nil {
		return id, err
	}
	id.Recipe, id.Content = *r.Spec, *r.Spec
	id.Content.Data, id.Content.Test, id.Content.Neurons = r.facts.fingerprint, "", ""
	id.Content.TestTarget = ""
	var errs [3]error
	if r.builds() {
		key := fmt.Sprintf("%q %q %#v %#v %q %q %q %q %q",
			r.Model, r.Graph, r.Options, r.Table.Dialect, r.Columns, r.Inputs, r.Outputs, r.Cell, r.RestingPotential)
		id.Content.Graph, errs[0] = options.Cache.fingerprint(key, r.describeWiring)
	} else {
		id.Content.Start, errs[0] = options.Cache.fingerprint(r.Start, func() ([]any, error) { return describeModel(r.Start, nil) })
	}
	if r.From != "" {
		id.Content.From, errs[1] = options.Cache.fingerprint(r.From+" "+r.Rewind, func() ([]any, error) { return describeModel(r.From, r.rewound) })
	}
	if r.Teacher != "" {
		id.Content.Teacher, errs[2] = options.Cache.fingerprint(r.Teacher, func() ([]any, error) { return describeModel(r.Teacher, nil) })
	}
	return id, errors.Join(errs[:]...)
}

// describeWiring also makes sure that the wiring has the spec's inputs and outputs.
func (r *resolver) describeWiring() ([]any, error) {
	g, err := r.loadGraph()
	if err != nil {
		return nil, err
	}
	_, err = r.recurrence(g, models.Recurrence{})
	return describeGraph(g, check.Usage(err))
}

// IdentifyEvolution is [Catalog.Identify] for an evolution.
func (c Catalog) IdentifyEvolution(ctx context.Context, spec EvoSpec, options Options) (id Identity[EvoSpec], err error) {
	if err := spec.Settings(c).Resolve(setting.DropUnused(&id.Unused)); err != nil {
		return id, err
	}
	e := &evolution{EvoSpec: spec, notes: new(notebook)}
	defer e.close()
	if err := e.prepare(ctx, c); err != nil {
		return id, err
	}
	config := e.config
	id.Recipe, id.Content = spec, spec
	id.Content.From, id.Content.Graph = "", ""
	if spec.From+spec.Graph != "" && config.Network != nil {
		file, err := config.Network.MarshalBinary()
		id.Content.Graph = fmt.Sprintf("%x", sha256.Sum256(file))
		return id, err
	}
	if spec.From+spec.Graph != "" {
		key := fmt.Sprintf("body %q %q %#v %q %q", spec.From, spec.Graph, spec.Options, spec.Inputs, spec.Outputs)
		if nullModels[spec.Null] != nil {
			key += fmt.Sprint(spec.Null, spec.Seed)
		}
		id.Content.Graph, err = options.Cache.fingerprint(key, func() ([]any, error) {
			values, err := describeGraph(config.Body.Graph, nil)
			b := config.Body
			return append(values, b.Inputs, b.Outputs, b.Activation, b.Bias), err
		})
	}
	return id, err
}
