package experiment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/coppice-ml/coppice/graph"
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

// fingerprint returns a short hash of the values that describe yields.
func (c *Cache) fingerprint(key string, describe func() ([]any, error)) (string, error) {
	return cached(c, [2]string{"fingerprint", key}, func() (string, error) {
		values, err := describe()
		hash := sha256.New()
		fmt.Fprintf(hash, "%#v", values)
		return fmt.Sprintf("%x", hash.Sum(nil)[:8]), err
	})
}

func describeGraph(g *graph.Graph, err error) ([]any, error) {
	if g == nil {
		return nil, err
	}
	start, source := g.Wiring.Rows()
	return []any{start, source, g.Weights, g.Names, g.Groups}, err
}

// describeModel covers a model and, in a run folder, the one that a ticket is rewound to.
func describeModel(path string, rewound func(*graph.Circuit) (*graph.Circuit, error)) ([]any, error) {
	net, err := LoadModel(path)
	if err != nil {
		return nil, err
	}
	content, err := net.MarshalBinary()
	values := []any{sha256.Sum256(content)}
	if info, statErr := os.Stat(path); rewound != nil && statErr == nil && info.IsDir() {
		if earlier, err := rewound(net.Circuit()); err == nil { // if not, the run will say so
			for _, l := range earlier.Layers {
				values = append(values, l.Weights, l.Bias)
			}
		}
	}
	return values, err
}

// Identify checks a spec's names and ranges without running it. It returns the spec
// with its usual defaults filled in, and its identity: the same with a fingerprint
// of the content in place of each path. Specs of one identity give one result.
func (c Catalog) Identify(ctx context.Context, spec Spec, options Options) (normal, identity Spec, err error) {
	if normal, err = spec.normalized(); err != nil {
		return normal, identity, invalid(err)
	}
	if err := c.checkNames(normal); err != nil {
		return normal, identity, err
	}
	var errs [3]error
	identity = normal
	identity.Data, errs[0] = options.Cache.fingerprint(normal.dataKey(), func() ([]any, error) {
		data, err := normal.loadData(ctx, options)
		if err != nil {
			return nil, err
		}
		values := []any{data.Train.Fingerprint(), data.Test.Fingerprint(), data.Train.Classes()}
		if data.Validation != nil {
			values = append(values, data.Validation.Fingerprint())
		}
		return values, nil
	})
	identity.Test = ""
	if normal.Start != "" {
		identity.Start, errs[1] = options.Cache.fingerprint(normal.Start, func() ([]any, error) { return describeModel(normal.Start, nil) })
	} else {
		key := fmt.Sprintf("%q %q %#v %q %q", normal.Model, normal.Graph, normal.Options, normal.Inputs, normal.Outputs)
		identity.Graph, errs[1] = options.Cache.fingerprint(key, func() ([]any, error) { return normal.describeWiring(ctx, options) })
	}
	if normal.From != "" {
		identity.From, errs[2] = options.Cache.fingerprint(
			normal.From+" "+normal.Rewind,
			func() ([]any, error) { return describeModel(normal.From, normal.rewound) },
		)
	}
	return normal, identity, errors.Join(errs[:]...)
}

// describeWiring also makes sure that the wiring has the spec's inputs and outputs.
func (s Spec) describeWiring(ctx context.Context, options Options) ([]any, error) {
	model, err := models.Find(s.Model)
	if err != nil {
		return nil, invalid(err)
	}
	g, err := s.loadGraph(ctx, model, options)
	if err == nil {
		_, err = s.recurrence(g)
		err = invalid(err)
	}
	return describeGraph(g, err)
}

func (c Catalog) checkNames(s Spec) error {
	_, err := c.training(s)
	errs := []error{err, s.checkUnused()}
	if s.Prune != "" {
		_, err := find("prune", s.Prune, c.Strategies)
		errs = append(errs, err)
	}
	if s.Activation != "" {
		errs = append(errs, layers.Activation(s.Activation).Check())
	}
	if s.Start == "" {
		_, initErr := find("init", s.Init, c.Initializers)
		model, err := models.Find(s.Model)
		if err == nil && errors.Join(errs...) == nil {
			_, err = c.sizing(s, model, new(models.Config))
		}
		errs = append(errs, initErr, err)
	}
	return invalid(errors.Join(errs...))
}

// IdentifyEvolution is [Catalog.Identify] for an evolution.
func (c Catalog) IdentifyEvolution(ctx context.Context, spec EvoSpec, options Options) (normal, identity EvoSpec, err error) {
	if normal, err = spec.normalized(); err != nil {
		return normal, identity, invalid(err)
	}
	_, config, err := c.evolution(ctx, normal, options)
	if err != nil {
		return normal, identity, err
	}
	identity = normal
	identity.From, identity.Graph = "", ""
	if normal.From+normal.Graph != "" {
		identity.Graph, err = options.Cache.fingerprint(fmt.Sprint("body", normal.From, normal.Graph, normal.Options), func() ([]any, error) {
			values, err := describeGraph(config.Body.Graph, nil)
			b := config.Body
			return append(values, b.Inputs, b.Outputs, b.Activation, b.Bias), err
		})
	}
	return normal, identity, err
}
