package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice-ml/coppice/internal/files"
)

// Slurm says how to run a plan as job arrays. The store and the data must be in
// folders that all nodes share, on a file system with locks.
type Slurm struct {
	// Options are passed on to sbatch, such as "--time=2:00:00".
	Options []string
	// ArraySize is the most tasks in one array, 1000 by default.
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
// If the context is canceled, the jobs go on.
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
	if s.ArraySize <= 0 {
		s.ArraySize = 1000
	}
	first := 0
	for _, stage := range stages(missing) {
		earlier := slices.Clone(jobIDs)
		for array := range slices.Chunk(stage, s.ArraySize) {
			id, err := j.submit(ctx, s.Options, first, len(array), earlier)
			if err != nil {
				return Tally{}, jobIDs, fmt.Errorf("after %d arrays were submitted: %w", len(jobIDs), err)
			}
			jobIDs, first = append(jobIDs, id), first+len(array)
		}
	}
	if s.NoWait {
		return Tally{Runs: len(p.Runs), Reused: len(p.Runs) - len(missing)}, jobIDs, nil
	}
	if err := r.await(ctx, j, s.OnProgress); err != nil {
		return Tally{}, jobIDs, fmt.Errorf("the jobs %s go on, but are no longer waited for: %w", strings.Join(jobIDs, ", "), err)
	}
	return r.Store.tally(p, len(missing)), jobIDs, remove(j.program)
}

func (r *Runner) newJob(p *Plan, runs []Run) (job, error) {
	store, err := filepath.Abs(string(r.Store))
	if err != nil {
		return job{}, err
	}
	dir, err := os.MkdirTemp(Store(store).SweepDir(p.Name), "slurm-")
	if err != nil {
		return job{}, err
	}
	j, record := job{dir, filepath.Join(dir, "coppice"), p}, jobRecord{Store: Store(store)}
	for _, run := range runs {
		record.Keys = append(record.Keys, run.Key)
		if err == nil {
			err = remove(filepath.Join(r.Store.RunDir(run.Key), errorFile)) // or it would explain this try too
		}
	}
	// A copy, since go run deletes the program and a later build would replace it.
	program, readErr := readExecutable()
	return j, errors.Join(err, readErr, os.WriteFile(j.program, program, 0o755),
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

func (j job) name() string { return "coppice-" + filepath.Base(j.dir) }

func (j job) submit(ctx context.Context, options []string, first, tasks int, after []string) (id string, err error) {
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	// The user's options may override the first of ours, but not the last.
	log := filepath.Join(strings.ReplaceAll(j.dir, "%", "%%"), "log-%A-%a.txt")
	args := slices.Concat([]string{"--requeue", "--open-mode=append", "--output=" + log}, options,
		[]string{"--parsable", "--job-name=" + j.name(), "--chdir=" + j.dir, fmt.Sprintf("--array=0-%d", tasks-1)})
	if len(after) > 0 { // after any end, so that a child can say that its parent failed
		args = append(args, "--dependency=afterany:"+strings.Join(after, ":"))
	}
	output, err := command(ctx, "sbatch", append(args, filepath.Join(j.dir, "job.sh"), here, j.program, j.dir, j.plan.Kernel, strconv.Itoa(first))...)
	id, _, _ = strings.Cut(output, ";")
	if _, numberErr := strconv.Atoi(id); err == nil && numberErr != nil {
		err = fmt.Errorf("sbatch printed %q, want the number of a job", output)
	}
	return id, err
}

func command(ctx context.Context, name string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", name, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(bytes.TrimSpace(output)), nil
}

// await polls, ever more rarely, until the queue has none of the job's tasks.
func (r *Runner) await(ctx context.Context, j job, onProgress func(int)) error {
	const patience = 10 // failed polls in a row, as a busy controller gives them
	for pause, failures := time.Second, 0; ; pause = min(pause*11/10, 30*time.Second) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		queued, err := command(ctx, "squeue", "--noheader", "--all", "--format=%i", "--name="+j.name())
		failures++
		if err == nil {
			failures = 0
		}
		if onProgress != nil {
			onProgress(len(j.plan.Runs) - len(r.Store.Missing(j.plan)))
		}
		if err == nil && queued == "" || failures == patience {
			return err
		}
	}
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
