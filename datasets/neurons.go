package datasets

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/infer"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// This file matches the columns of a table in time with the neurons that they are named after.

// A roster has the names of some neurons.
type roster struct {
	names []string
	index notation.NameIndex
}

// rosterFor returns an empty roster unless a sheet has series, and names for its columns.
func rosterFor(sh *sheet, names []string) roster {
	if sh.series == nil || sh.series.byLine || sh.Unnamed {
		names = nil
	}
	return roster{names, notation.IndexNames(names)}
}

// find returns the neuron of a name, or "".
func (r roster) find(name string) string {
	if found := r.index.Find(name); len(found) == 1 {
		return r.names[found[0]]
	}
	return ""
}

var stimulusName = regexp.MustCompile(`(?i)^stim(?:ulus)?[ _.:-]+(.+)$|^(.+?)[ _.:-]+stim(?:ulus)?$`)

// stimulated returns the neuron that a channel goes to, or "".
func (r roster) stimulated(channel string) string {
	if neuron := r.find(channel); neuron != "" {
		return neuron
	}
	if parts := stimulusName.FindStringSubmatch(channel); parts != nil {
		return r.find(parts[1] + parts[2])
	}
	return ""
}

// recordedColumns returns the columns that are named after neurons, but for those that the user has set aside.
func (d *declaration) recordedColumns() (names []string, err error) {
	if d.neurons.names == nil {
		return nil, nil
	}
	if err := d.findGiven(); err != nil {
		return nil, err
	}
	for place, c := range d.sheet.Columns {
		isFree := !d.sheet.series.isID(place) && (d.given[place] == "" || d.given[place] == column.Number)
		if isFree && d.neurons.find(c.Name) != "" {
			names = append(names, c.Name)
		}
	}
	return names, nil
}

// targetNeurons returns the neuron of each target, or nil if they are no recording.
func (d *declaration) targetNeurons() ([]string, error) {
	names := lists.Pick(d.sheet.Names(), d.targetPlaces)
	strangers := lists.Filter(names, func(name string) bool { return d.neurons.find(name) == "" })
	if len(strangers) == len(names) || d.options.Kind == Classification {
		return nil, nil
	}
	if strangers != nil {
		return nil, fmt.Errorf("some targets are neurons of the wiring, and these are none: %s; "+
			"want only neurons, or --by-name=false for a read-out that mixes them all", suggest.Some(strangers))
	}
	neurons := lists.Map(names, d.neurons.find)
	for k, neuron := range neurons {
		if first := slices.Index(neurons, neuron); first < k {
			return nil, fmt.Errorf("the columns %q and %q are both the neuron %s, want one", names[first], names[k], neuron)
		}
	}
	return neurons, nil
}

// declareStimuli gives the channels their neurons. Where the targets were found by their names, any other
// channel must be declared: it may be a cell that the wiring lacks, whose activity would give the others' away.
func (d *declaration) declareStimuli() error {
	if d.neurons.names == nil {
		return nil
	}
	var strangers []string
	for k, c := range d.schema.Features {
		switch neuron := d.neurons.stimulated(c.Name); {
		case c.Categories == nil && c.Neuron == "":
			d.schema.Features[k].Neuron = neuron
		case c.Categories != nil && neuron != "" && d.given[d.places[k]] == "":
			return fmt.Errorf("column %q is a stimulus of the neuron %s, and has the texts %s: want numbers, with 0 for none",
				c.Name, neuron, suggest.Some(c.Categories))
		}
		if d.schema.Features[k].Neuron == "" && d.given[d.places[k]] == "" {
			strangers = append(strangers, c.Name)
		}
	}
	if strangers == nil || !d.schema.IsRecording() || d.options.Targets != nil {
		return nil
	}
	first := d.schema.Features[slices.Index(samples.ColumnNames(d.schema.Features), strangers[0])]
	return fmt.Errorf("%d columns are neither neurons of the wiring nor stimuli such as stim_%s: %s; --ignore leaves one out, "+
		"and such as %s makes one a stimulus for all input neurons",
		len(strangers), d.schema.Targets[0].Neuron, suggest.Some(strangers), infer.Flag(first.Name, first.Kind()))
}

// refuseNewStimuli takes the columns of a later file that the model does not read. A stimulus among them would have no effect.
func (r *reader) refuseNewStimuli(unused []string) error {
	isNew := func(name string) bool { return stimulusName.MatchString(name) && r.schema.Others[name] == "" }
	if names := lists.Filter(unused, isNew); names != nil && r.schema.Stimuli() != nil {
		return fmt.Errorf("the model has no input for the stimuli %s: want a file without them, or a model that has trained with them; "+
			"simulate --stimulate drives any neuron", suggest.Some(names))
	}
	return nil
}

// restStimuli takes an empty cell of a stimulus for none.
func (r *reader) restStimuli() (err error) {
	empty := 0
	for _, k := range r.schema.Stimuli() {
		if r.features[k] == nil {
			if r.features[k], err = r.sheet.decode(r.schema.Features[k], r.places[k], r.isDropped(k)); err != nil {
				return err
			}
		}
		for row, amount := range r.features[k] {
			if math.IsNaN(amount) {
				r.features[k][row], empty = 0, empty+1
			}
		}
		if err := r.checkTrained(k); err != nil {
			return err
		}
	}
	if empty > 0 {
		r.sheet.Note("took %d missing values of stimuli for 0, which is no stimulus", empty)
	}
	return nil
}

// checkTrained refuses to predict for other amounts of a stimulus that has had only one in training. Its gain is still the first guess.
func (r *reader) checkTrained(feature int) error {
	stimulus := r.schema.Features[feature]
	isOther := func(amount float64) bool { return float32(amount) != float32(stimulus.Fill) }
	if !stimulus.Untrained || r.purpose == learning || !slices.ContainsFunc(r.features[feature], isOther) {
		return nil
	}
	facts := fmt.Sprintf("the stimulus %q never varied in training, where it was %v, so its gain is a guess", stimulus.Name, stimulus.Fill)
	if r.purpose == predicting && !r.accept {
		return fmt.Errorf("%s: want it unchanged, or --accept-unseen", facts)
	}
	r.sheet.Note("%s", facts)
	return nil
}
