package train

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/checkpoint"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/layers"
)

// checkpointEvery is the most work that a crash in a long epoch can cost.
const checkpointEvery = time.Minute

// recordNote names the checkpoint's note that holds a record.
const recordNote = "training"

// A record is what a checkpoint holds besides the network and the callbacks' states.
type record struct {
	Settings checkpoint.Settings `json:"settings"`
	Progress Progress            `json:"progress"`
	Loop     loopState           `json:"books"`
	// Recipe is nil in a checkpoint of the first two releases.
	Recipe *Recipe `json:"recipe,omitempty"`
	// Trimmed says that the run began in one of those, with fewer layers than its program now builds.
	Trimmed bool `json:"trimmed,omitempty"`
	// Unsaved tells of any state that the checkpoint lacks.
	Unsaved string `json:"unsaved,omitempty"`
}

func readRecord(content []byte) (r record, err error) {
	note, err := layers.SnapshotNote(content, recordNote)
	if err != nil {
		return r, err
	}
	if note == nil {
		return r, errors.New("the file is a model without training state, want a checkpoint")
	}
	err = json.Unmarshal(note, &r)
	return r, err
}

// A saver writes and reads a run's checkpoint. Without a path it does nothing.
type saver struct {
	state    *State
	path     string
	earlier  []byte // the checkpoint to resume from, or nil
	settings checkpoint.Settings
	stateful []stateful

	savedAt    time.Time
	savedEpoch int
	writing    chan error // the result of the write in the background, if any
}

// A stateful callback or optimizer is part of a checkpoint.
type stateful interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func newSaver(s *State, earlier []byte) *saver {
	v := &saver{state: s, path: s.config.Checkpoint, earlier: earlier}
	if v.path == "" {
		return v
	}
	for _, c := range s.config.Callbacks {
		if c, ok := c.(stateful); ok {
			v.stateful = append(v.stateful, c)
		}
	}
	if o, ok := s.config.Optimizer.(stateful); ok {
		v.stateful = append(v.stateful, o)
	}
	rate := s.updater.update.Rate
	if s.updater.fitRate > 0 {
		rate = 0 // the default, which the loop's state keeps
	}
	v.settings = checkpoint.Settings{
		"training set": s.Train.Fingerprint(), "validation set": "none",
		"batch size": fmt.Sprint(s.config.BatchSize), "seed": fmt.Sprint(s.config.Seed),
		"clipping norm": fmt.Sprint(s.config.ClipNorm), "number of callbacks with state": fmt.Sprint(len(v.stateful)),
		"optimizer": s.updater.describe(rate),
	}
	if f := s.updater.foreign; f != nil && !isSaved(f.Solver) { // whose own UnmarshalBinary would check them
		v.settings["optimizer"] = fmt.Sprintf("%s with settings of the checksum %x", s.updater.name, f.first.all)
	}
	if n := s.supply.Len(); n > s.Train.Len() {
		v.settings["training set"] += fmt.Sprintf(" of %d samples", n)
	}
	if a := s.config.Augmentation; a != (samples.Augmentation{}) {
		v.settings["training set"] += fmt.Sprintf(" with %+v", a)
	}
	if t := s.config.Teacher; t != nil {
		v.settings["training set"] += ", taught by " + describeTeacher(*t)
	}
	if s.Validation != nil {
		v.settings["validation set"] = s.Validation.Fingerprint()
	}
	return v
}

func (v *saver) due() bool {
	return v.path != "" && (v.state.Epoch != v.savedEpoch || time.Since(v.savedAt) > checkpointEvery)
}

// save takes a snapshot and writes it while training goes on.
func (v *saver) save() error {
	if v.path == "" {
		return nil
	}
	s, notes := v.state, map[string][]byte{}
	r := record{Settings: v.settings, Progress: s.Progress, Loop: s.loop, Recipe: &s.recipe, Trimmed: s.trimmed}
	err := s.updater.Resumable()
	if err != nil && !isSaved(s.config.Optimizer) {
		r.Unsaved = err.Error()
	}
	if notes[recordNote], err = json.Marshal(r); err != nil {
		return err
	}
	for i, c := range v.stateful {
		notes[callbackNote(i)], err = c.MarshalBinary()
		if err != nil {
			return fmt.Errorf("saving the state of callback %T: %w", c, err)
		}
	}
	content, err := s.Net.Snapshot(notes)
	if err = errors.Join(err, v.wait()); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- files.Replace(v.path, content) }()
	first := v.savedAt.IsZero()
	v.writing, v.savedAt, v.savedEpoch = done, time.Now(), s.Epoch
	if first { // so that a bad path fails at once
		return v.wait()
	}
	return nil
}

func callbackNote(i int) string { return fmt.Sprintf("callback-%d", i) }

// wait returns the result of the last write.
func (v *saver) wait() error {
	done := v.writing
	v.writing = nil
	if done == nil {
		return nil
	}
	return <-done
}

// resume loads the checkpoint, if there is one.
func (v *saver) resume() (resumed bool, err error) {
	content := v.earlier
	if content == nil {
		return false, nil
	}
	v.earlier = nil
	if err := v.state.Net.Restore(content, v.accept); err != nil {
		return false, fmt.Errorf("checkpoint %s: %w", v.path, err)
	}
	for _, c := range v.state.config.Callbacks {
		if c, ok := c.(resumer); ok {
			c.resume(v.state)
		}
	}
	v.savedAt, v.savedEpoch = time.Now(), v.state.Epoch
	return true, nil
}

func (v *saver) accept(notes map[string][]byte) error {
	var r record
	if err := json.Unmarshal(notes[recordNote], &r); err != nil {
		return err
	}
	if r.Unsaved != "" {
		return fmt.Errorf("the run cannot be resumed: %s", r.Unsaved)
	}
	s := v.state
	if rate := s.updater.update.Rate; r.Settings["optimizer"] == s.updater.describe(0) && cmp.Or(r.Loop.BaseRate, rate) == rate {
		r.Settings["optimizer"] = v.settings["optimizer"] // the rate that was a default is now given
	}
	if err := v.settings.Check(r.Settings); err != nil {
		return err
	}
	p := r.Progress
	if p.Epoch != len(p.History) || p.Step < p.Epoch*s.StepsPerEpoch || p.Step > (p.Epoch+1)*s.StepsPerEpoch || r.Loop.From > p.Step {
		return fmt.Errorf("the record is damaged: it has step %d, epoch %d, and %d epochs of history", p.Step, p.Epoch, len(p.History))
	}
	if r.Progress.Step > s.Steps() {
		return fmt.Errorf("the number of epochs is %d, want at least the %d that the run has begun",
			s.Epochs, (r.Progress.Step+s.StepsPerEpoch-1)/s.StepsPerEpoch)
	}
	for i, c := range v.stateful {
		if err := c.UnmarshalBinary(notes[callbackNote(i)]); err != nil {
			return fmt.Errorf("callback %T: %w", c, err)
		}
	}
	s.Progress, s.loop = r.Progress, r.Loop
	return nil
}
