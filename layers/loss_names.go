package layers

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/internal/modelfile"
)

func init() {
	RegisterLoss("weighted-cross-entropy", WeightedCrossEntropy{})
	RegisterLoss("huber", Huber{})
	for name := range modelfile.Heads {
		RegisterLoss(name, BasicLoss(name))
	}
}

// RegisterLoss names a loss, so that a loaded network has it again, with the exported fields that it was
// saved with. Call it from an init function. It panics if the name is taken.
//
// A network whose loss is not registered loads and predicts, and needs [Network.SetLoss] to be trained or scored.
func RegisterLoss(name string, loss Loss) {
	registry.Lock()
	defer registry.Unlock()
	if name == "" || loss == nil || registry.losses[name] != nil {
		panic(fmt.Sprintf("layers.RegisterLoss: the name %q is empty or taken, or the loss is nil", name))
	}
	if registry.losses == nil {
		registry.losses = map[string]Loss{}
	}
	registry.losses[name] = loss
}

// Losses returns the registered losses, by name.
func Losses() map[string]Loss {
	registry.RLock()
	defer registry.RUnlock()
	return maps.Clone(registry.losses)
}

// LossName returns the name that a loss is registered under, or else that of its Go type.
func LossName(l Loss) string {
	if missing, ok := l.(missingLoss); ok {
		return missing.Name
	}
	name, losses := reflect.TypeOf(l).String(), Losses()
	for _, known := range slices.Sorted(maps.Keys(losses)) {
		if reflect.DeepEqual(losses[known], l) {
			return known
		} else if reflect.TypeOf(losses[known]) == reflect.TypeOf(l) {
			name = known
		}
	}
	return name
}

// A lossDescription is what a model file says of the loss. A basic loss has only its name.
type lossDescription struct {
	Name     string          `json:"loss"`
	Settings json.RawMessage `json:"loss_settings,omitempty"`
	Outputs  Head            `json:"head,omitempty"`
}

func (d lossDescription) String() string { return d.Name + string(d.Settings) }

func describeLoss(l Loss) (d lossDescription, err error) {
	switch l := l.(type) {
	case BasicLoss:
		return lossDescription{Name: string(l)}, nil
	case missingLoss:
		return l.lossDescription, nil
	}
	d = lossDescription{Name: LossName(l), Outputs: l.Head()}
	if d.Settings, err = json.Marshal(l); err != nil {
		return d, fmt.Errorf("the loss %s: %w", d.Name, err)
	}
	return d, nil
}

func (d lossDescription) build() (Loss, error) {
	known := Losses()[d.Name]
	switch {
	case known == nil:
		return missingLoss{d}, nil
	case d.Settings == nil:
		return known, nil
	}
	// A copy of the registered value, since its unexported fields are not saved.
	t := reflect.TypeOf(known)
	value := reflect.Indirect(reflect.ValueOf(known))
	loaded := reflect.New(value.Type())
	loaded.Elem().Set(value)
	for i := 0; value.Kind() == reflect.Struct && i < value.NumField(); i++ {
		if field := loaded.Elem().Field(i); field.CanSet() && value.Type().Field(i).Tag.Get("json") != "-" {
			field.SetZero()
		}
	}
	if err := json.Unmarshal(d.Settings, loaded.Interface()); err != nil {
		return nil, fmt.Errorf("the settings of the loss %s are damaged: %w", d.Name, err)
	}
	if t.Kind() != reflect.Pointer {
		loaded = loaded.Elem()
	}
	return loaded.Interface().(Loss), nil
}

// A missingLoss stands for one that this program does not have.
type missingLoss struct{ lossDescription }

func (l missingLoss) Head() Head { return l.Outputs }

func (missingLoss) Apply(_, _ *gorgonia.Node) (*gorgonia.Node, error) {
	return nil, errors.New("this program does not have it: want one that calls layers.RegisterLoss or Network.SetLoss, or another --loss")
}
