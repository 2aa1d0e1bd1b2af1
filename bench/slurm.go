package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
)

// Slurm says how to run a plan as job arrays. The store and the data must be in
// folders that all nodes share, on a file system with locks.
type Slurm struct {
	// Options are passed on to sbatch, such as "--time=2:00:00". Of "--array=%4", the
	// limit on tasks at a time is kept, and holds for the whole sweep.
	Options []string
	// ArraySize is the most tasks in one array, 1000 by default. Arrays get smaller where a site refuses that many.
	ArraySize int
	// NoWait returns as soon as the jobs are submitted.
	NoWait bool
	// OnProgress, if not nil, hears now and then how many runs have their result.
	OnProgress func(done int)
}

// jobScript holds no text of the user's: all of that comes in its arguments.
const jobScript = `#!/bin/sh
# Arguments: the working folder, the program, the job's folder, the kernels, the first task.
cd "$1" || exit 1
export COPPICE_KERNEL="$4"
exec "$2" bench task "$3" "$(($5 + SLURM_ARRAY_TASK_ID))" --threads "${SLURM_CPUS_PER_TASK:-1}"
`

// A job is the folder of one submission, with copies of all that its tasks need.
type job struct {
	dir, program string
	plan         *Plan
}

// A jobRecord tells a task what to do.
type jobRecord struct {
	Store Store    `json:"store"`
	Keys  []string `json:"keys"` // by task
}

// Submit runs what is missing of a plan on Slurm, one task for each run, children
// after parents. It copies the running program, which must be built on package cli.
//
// The tally goes by the stored results alone, since Slurm also reports success for
// some tasks that were canceled. A task that is requeued resumes from its checkpoint.
// Where a site limits the jobs in its queue, further ones follow as those end.
// After an error, as when the context is canceled, the jobs that are submitted go on.
func (r *Runner) Submit(ctx context.Context, p *Plan, s Slurm) (t Tally, jobIDs []string, err error) {
	missing := r.Store.Missing(p)
	if err := r.Store.savePlan(p); err != nil || len(missing) == 0 {
		return r.Store.tally(p, len(missing)), nil, err
	}
	if _, err := exec.LookPath("sbatch"); err != nil {
		return Tally{}, nil, fmt.Errorf("this machine cannot submit to Slurm: %w", err)
	}
	j, err := r.newJob(p, missing)
	if err != nil {
		return Tally{}, nil, err
	}
	q := newQueue(j, s, func() {
		if s.OnProgress != nil {
			s.OnProgress(len(p.Runs) - len(r.Store.Missing(p)))
		}
	})
	if err = q.submitAll(ctx, stages(missing)); err == nil && !s.NoWait {
		err = q.drain(ctx)
	}
	switch {
	case err != nil && q.ids != nil:
		return Tally{}, q.ids, fmt.Errorf("%w\nThe jobs %s, with %d of the %d runs, go on. Run this again when they have ended",
			err, strings.Join(q.ids, ", "), q.tasks, len(missing))
	case err != nil:
		return Tally{}, nil, err
	case s.NoWait:
		return Tally{Runs: len(p.Runs), Reused: len(p.Runs) - len(missing)}, q.ids, nil
	}
	if slices.ContainsFunc(missing, func(run Run) bool { return !r.Store.ended(run.Key) }) { // its task may yet come
		return r.Store.tally(p, len(missing)), q.ids, nil
	}
	return r.Store.tally(p, len(missing)), q.ids, files.Remove(j.program)
}

// ended reports whether a run has its result or its error.
func (s Store) ended(key string) bool {
	return s.Done(key) || files.Exists(filepath.Join(s.RunDir(key), errorFile))
}

func (r *Runner) newJob(p *Plan, runs []Run) (job, error) {
	store, err := filepath.Abs(string(r.Store))
	if err != nil {
		return job{}, err
	}
	dir := filepath.Join(Store(store).SweepDir(p.Name), "slurm-"+strings.ToLower(rand.Text()[:10]))
	if err := os.Mkdir(dir, files.DirMode); err != nil {
		return job{}, err
	}
	j, record := job{dir, filepath.Join(dir, "coppice"), p}, jobRecord{Store: Store(store)}
	for _, run := range runs {
		record.Keys = append(record.Keys, run.Key)
		if err == nil {
			err = files.Remove(filepath.Join(r.Store.RunDir(run.Key), errorFile)) // or it would explain this try too
		}
	}
	// A copy, since go run deletes the program and a later build would replace it.
	program, readErr := readExecutable()
	return j, errors.Join(err, readErr, os.WriteFile(j.program, program, os.ModePerm),
		files.Replace(filepath.Join(dir, "job.sh"), []byte(jobScript)),
		files.ReplaceJSON(filepath.Join(dir, planFile), p), files.ReplaceJSON(filepath.Join(dir, "tasks.json"), record))
}

func readExecutable() ([]byte, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Task does one run of a submitted job, in the store that the job names.
func (r *Runner) Task(ctx context.Context, jobDir string, task int) error {
	var record jobRecord
	p, err := readPlan(filepath.Join(jobDir, planFile))
	if err = errors.Join(err, files.ReadJSON(filepath.Join(jobDir, "tasks.json"), &record)); err != nil {
		return err
	}
	i := slices.IndexFunc(p.Runs, func(run Run) bool { return 0 <= task && task < len(record.Keys) && run.Key == record.Keys[task] })
	if i < 0 {
		return fmt.Errorf("there is no task %d, want 0 to %d", task, len(record.Keys)-1)
	}
	r.Store = record.Store
	return r.claimAndDo(ctx, p, p.Runs[i], r.Threads, true)
}
