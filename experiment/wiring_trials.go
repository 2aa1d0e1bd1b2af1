package experiment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/layers"
)

// A trialLog keeps the fitness of each short training in a file. The search follows from its
// seed and those, so a run that starts again passes at once through all that it had done.
type trialLog struct {
	path    string // or "" for none
	setting string // all that a fitness depends on besides the network

	mutex   sync.Mutex
	fitness map[string]float64
	savedAt time.Time
}

func openTrialLog(path, setting string) (*trialLog, error) {
	l := &trialLog{path: path, setting: setting, fitness: map[string]float64{}, savedAt: time.Now()}
	if path == "" || !files.Exists(path) {
		return l, nil
	}
	if err := files.ReadJSON(path, &l.fitness); err != nil || l.fitness == nil {
		return nil, errors.Join(fmt.Errorf("%s is not a list of short trainings: move it away", path), err)
	}
	return l, nil
}

type fitnessFunc = func(context.Context, *layers.Network) (float64, error)

// remembering returns a function that measures only the networks that the log lacks.
func (l *trialLog) remembering(measure fitnessFunc) fitnessFunc {
	const saveEvery = 10 * time.Second
	return func(ctx context.Context, net *layers.Network) (float64, error) {
		file, err := net.MarshalBinary()
		if err != nil {
			return 0, err
		}
		key := fingerprintOf(l.setting, sha256.Sum256(file))
		if fitness, known := l.find(key); known {
			return fitness, nil
		}
		fitness, err := measure(ctx, net)
		if err != nil {
			return 0, err
		}
		l.mutex.Lock()
		defer l.mutex.Unlock()
		if l.fitness[key] = fitness; time.Since(l.savedAt) > saveEvery {
			err = l.save()
		}
		return fitness, err
	}
}

func (l *trialLog) find(key string) (fitness float64, known bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fitness, known = l.fitness[key]
	return fitness, known
}

func (l *trialLog) save() error {
	if l.savedAt = time.Now(); l.path == "" || len(l.fitness) == 0 {
		return nil
	}
	return files.ReplaceJSON(l.path, l.fitness)
}
