package layers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/safetensors"
)

// A kind is a type of layer that a file can name.
type kind struct {
	name  string
	of    reflect.Type
	build func(Config) (Layer, error)
}

// registry has the kinds and the losses. It only grows.
var registry struct {
	sync.RWMutex
	kinds  []kind
	losses map[string]Loss
}

// Register names a kind of layer, so that [Load] and [New] can build it. Call it from an init function.
// It panics if the name is taken, or if build does not return the layer's own type.
//
// A model file keeps the layer's parameters, its exported fields as JSON, and of its config the name, size,
// activation, seed and switches. Loading calls build with that config, and then sets the rest.
//
// A model file keeps a layer's parameters, its exported fields, and those of your own layers inside it. The rest must
// come from its constructor, as must the settings of a built-in layer inside it. [Load] and [Network.Compact] refuse a
// [Builder] that would lose a setting. Of a layer with only Apply they compare a few outputs, for inputs from -24 to
// 24, which catches most lost settings but not all.
//
// An exported field, such as a temperature, may change between steps, and the graphs are then rebuilt. Resuming and
// early stopping set the field back with the weights. A [Model] cannot be rebuilt, so there a change is an error.
//
// The circuit of a layer with only Apply is read from its graph, which shows built-in layers, Mul by weights, and
// elementwise ops. For any other op, each output counts as depending on each input. Compaction keeps such a layer's
// size.
func Register[L Layer](name string, build func(Config) (L, error)) {
	registry.Lock()
	defer registry.Unlock()
	if reflect.TypeFor[L]().Kind() == reflect.Interface {
		panic(fmt.Sprintf("layers.Register: the function for %q returns an interface, want the layer's own type", name))
	}
	if name == "" || slices.ContainsFunc(registry.kinds, func(k kind) bool { return strings.EqualFold(k.name, name) }) {
		panic(fmt.Sprintf("layers.Register: the name %q is empty or taken", name))
	}
	registry.kinds = append(registry.kinds, kind{name, reflect.TypeFor[L](), func(c Config) (Layer, error) {
		l, err := build(c)
		if err == nil && !isOurs(reflect.TypeFor[L]()) {
			err = c.Settings(&l)
		}
		return l, err
	}})
}

// registerWith is Register for one of this package's kinds whose constructor needs its settings.
func registerWith[S any, L Layer](name string, build func(c Config, settings S) (L, error)) {
	Register(name, func(c Config) (l L, err error) {
		var settings S
		if err := c.Settings(&settings); err != nil {
			return l, err
		}
		return build(c, settings)
	})
}

// isOurs reports whether a type is from this package. A file describes such a layer by settings of its own, and any
// other by its exported fields.
func isOurs(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath() == reflect.TypeFor[Base]().PkgPath()
}

func kinds() []kind {
	registry.RLock()
	defer registry.RUnlock()
	return registry.kinds
}

// Kinds returns "sparse" and the names of the layers that other packages have registered.
func Kinds() []string {
	foreign := lists.Filter(kinds(), func(k kind) bool { return !isOurs(k.of) })
	return append([]string{"sparse"}, lists.Map(foreign, func(k kind) string { return k.name })...)
}

// New returns a layer of a registered kind.
func New(kindName string, c Config) (l Layer, err error) {
	all := kinds()
	i := slices.IndexFunc(all, func(k kind) bool { return strings.EqualFold(k.name, kindName) || k.of.String() == kindName })
	if i < 0 {
		return nil, fmt.Errorf("layer %q is of the kind %q, which this program does not have: want one that calls layers.Register for it",
			c.Name, kindName)
	}
	err = check.Safely(func() (err error) {
		l, err = all[i].build(c)
		return err
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

// KindOf returns the name that a layer's kind is registered under, or else that of its Go type.
func KindOf(l Layer) string {
	if named, ok := l.(interface{ kind() string }); ok && isOurs(reflect.TypeOf(l)) {
		return named.kind()
	}
	for _, k := range kinds() {
		if k.of == reflect.TypeOf(l) {
			return k.name
		}
	}
	return reflect.TypeOf(l).String()
}

// A description is what a model file says of a layer, besides its tensors.
type description struct {
	header
	settings any // in writing, a struct; in reading, a json.RawMessage
}

type header struct {
	Kind       string     `json:"kind"`
	Name       string     `json:"name"`
	Inputs     int        `json:"inputs"`
	Outputs    int        `json:"outputs"`
	Activation Activation `json:"activation,omitempty"`
	NoBias     bool       `json:"no_bias,omitempty"`
	Auxiliary  bool       `json:"auxiliary,omitempty"`
	Neurons
	Seed uint64 `json:"seed,omitempty"`
}

// foreignSettings keep the fields of another package's layer apart from the header.
type foreignSettings[T any] struct {
	Settings T `json:"settings"`
}

func describe(l Layer) description {
	c := Config{Name: l.Name(), Inputs: l.Inputs(), Outputs: l.Outputs()}
	if made, ok := l.(interface{ config() Config }); ok {
		c = made.config()
	}
	d := description{header{KindOf(l), c.Name, c.Inputs, c.Outputs, c.Activation, c.NoBias, c.Auxiliary, c.Neurons, c.Seed}, struct{}{}}
	if !isOurs(reflect.TypeOf(l)) {
		d.settings = foreignSettings[Layer]{l}
	} else if own, ok := l.(interface{ settings() any }); ok {
		d.settings = own.settings()
	}
	return d
}

// MarshalJSON writes the header and the settings as one object.
func (d description) MarshalJSON() ([]byte, error) {
	head, err1 := json.Marshal(d.header)
	settings, err2 := json.Marshal(d.settings)
	if err := cmp.Or(err1, err2); err != nil {
		return nil, fmt.Errorf("layer %q: %w", d.Name, err)
	}
	if string(settings) == "{}" {
		return head, nil
	}
	return slices.Concat(head[:len(head)-1], []byte(","), settings[1:]), nil
}

// UnmarshalJSON is the reverse of MarshalJSON.
func (d *description) UnmarshalJSON(text []byte) error {
	var foreign foreignSettings[json.RawMessage]
	err := cmp.Or(json.Unmarshal(text, &d.header), json.Unmarshal(text, &foreign))
	if d.settings = foreign.Settings; foreign.Settings == nil {
		d.settings = json.RawMessage(slices.Clone(text))
	}
	return err
}

// build returns the described layers, with their wirings from a file and without their values.
func build(described []description, f *safetensors.File) (layers []Layer, err error) {
	for _, d := range described {
		l, err := New(d.Kind, Config{
			Name: d.Name, Inputs: d.Inputs, Outputs: d.Outputs, Activation: d.Activation, NoBias: d.NoBias, Auxiliary: d.Auxiliary,
			Neurons: d.Neurons, Seed: d.Seed, file: f, settings: d.settings.(json.RawMessage),
		})
		if err != nil {
			return nil, err
		}
		layers = append(layers, l)
	}
	return layers, nil
}

// CheckRegistered returns an error if this program could not load the network, since it lacks a kind of its layers.
func (n *Network) CheckRegistered() error { return checkRegistered(n.body.parts) }

func checkRegistered(parts []Layer) error {
	for _, l := range parts {
		if !slices.ContainsFunc(kinds(), func(k kind) bool { return k.of == reflect.TypeOf(l) }) {
			return fmt.Errorf("layer %q is a %T, which no call of layers.Register names, so the model could not be loaded: "+
				"want that call in an init function", l.Name(), l)
		}
		if c, ok := l.(Composite); ok && isOurs(reflect.TypeOf(l)) { // any other builds its own parts
			if err := checkRegistered(c.Layers()); err != nil {
				return err
			}
		}
	}
	return nil
}
