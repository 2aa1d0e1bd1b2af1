package train

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/coppice-ml/coppice/internal/files"
)

// checkpointEvery is the most work that a crash in a long epoch can cost.
const checkpointEvery = time.Minute

// recordNote names the checkpoint's note that holds a record.
const recordNote = "training"

// A record is what a checkpoint holds besides the network and the callbacks' states.
type record struct {
	Settings map[string]string `json:"settings"`
	Progress Progress          `json:"progress"`
	Books    books             `json:"books"`
}

// A saver writes and reads a run's checkpoint. Without a path it does nothing.
type saver struct {
	state    *State
	path     string
	settings map[string]string
	stateful []statefulCallback

	savedAt    time.Time
	savedEpoch int
	writing    chan error // the result of the write in the background, if any
}

type statefulCallback interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func newSaver(s *State) *saver {
	v := &saver{state: s, path: s.config.Checkpoint}
	if v.path == "" {
		return v
	}
	for _, c := range s.config.Callbacks {
		if c, ok := c.(statefulCallback); ok {
			v.stateful = append(v.stateful, c)
		}
	}
	rate := s.updater.update.Rate
	if s.updater.fitRate > 0 {
		rate = 0 // the default, which the books keep
	}
	v.settings = map[string]string{
		"training set": s.Train.Fingerprint(), "validation set": "none",
		"batch size": fmt.Sprint(s.config.BatchSize), "seed": fmt.Sprint(s.config.Seed),
		"clipping norm": fmt.Sprint(s.config.ClipNorm), "number of callbacks with state": fmt.Sprint(len(v.stateful)),
		"optimizer": s.updater.describe(rate),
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
	var err error
	if notes[recordNote], err = json.Marshal(record{v.settings, s.Progress, s.books}); err != nil {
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
	if v.path == "" {
		return false, nil
	}
	content, err := os.ReadFile(v.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !v.state.config.Resume:
		return false, fmt.Errorf("checkpoint %s exists: resume from it, remove it, or choose another path", v.path)
	}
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
	if notes[recordNote] == nil {
		return errors.New("the file is a model without training state, want a checkpoint")
	}
	var r record
	if err := json.Unmarshal(notes[recordNote], &r); err != nil {
		return err
	}
	s := v.state
	if rate := s.updater.update.Rate; r.Settings["optimizer"] == s.updater.describe(0) && cmp.Or(r.Books.BaseRate, rate) == rate {
		r.Settings["optimizer"] = v.settings["optimizer"] // the rate that was a default is now given
	}
	for _, name := range slices.Sorted(maps.Keys(v.settings)) {
		if was, is := r.Settings[name], v.settings[name]; was != is {
			return fmt.Errorf("the %s is %s, want %s as in the run that wrote it", name, is, was)
		}
	}
	p := r.Progress
	if p.Epoch != len(p.History) || p.Step < p.Epoch*s.StepsPerEpoch || p.Step > (p.Epoch+1)*s.StepsPerEpoch || r.Books.From > p.Step {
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
	s.Progress, s.books = r.Progress, r.Books
	return nil
}
