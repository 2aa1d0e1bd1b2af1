package process

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// grace is how long a child gets to exit by itself.
	grace = 2 * time.Second
	// longestLine bounds a message, and lastWords what is kept of the standard error.
	longestLine, lastWords = 1 << 28, 2000
)

// A child is one running process. One goroutine at a time talks to it.
type child struct {
	command Command
	cmd     *exec.Cmd
	input   io.WriteCloser
	output  *os.File
	lines   *bufio.Scanner
	stderr  tail
	exited  chan struct{}
	failed  bool
}

func startChild(command Command) (*child, error) {
	c := &child{command: command, cmd: exec.Command(command.Args[0], command.Args[1:]...), exited: make(chan struct{})}
	output, theirs, err := os.Pipe() // our own, since Wait would close that of StdoutPipe before all is read
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = theirs, &c.stderr, grace
	detach(c.cmd)
	if c.input, err = c.cmd.StdinPipe(); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the environment %s does not start: %w", command.Name, err), output.Close())
	}
	c.output, c.lines = output, bufio.NewScanner(output)
	c.lines.Buffer(nil, longestLine)
	go func() {
		_ = c.cmd.Wait() // the process's state tells how it ended
		close(c.exited)
	}()
	return c, nil
}

// exchange sends a request, unless it is nil, and reads the answer. After an error the child is gone.
func (c *child) exchange(ctx context.Context, request any, answer message) error {
	limited, cancel := context.WithTimeout(ctx, c.command.Timeout)
	defer cancel()
	stopWatching := context.AfterFunc(limited, c.kill)
	line, err := c.talk(request)
	if !stopWatching() {
		if ctx.Err() != nil {
			c.failed = true
			c.end()
			return ctx.Err()
		}
		return c.fail(fmt.Errorf("has not answered for %v: it must flush its output after each line, or needs a longer timeout", c.command.Timeout))
	}
	if err != nil {
		c.end()
		return c.fail(fmt.Errorf("has ended (%v) without an answer: %w", c.cmd.ProcessState, err))
	}
	if err := decode(line, answer); err != nil {
		return c.fail(fmt.Errorf("sent the line %.200q, which the protocol does not allow: %w", line, err))
	}
	return nil
}

func (c *child) talk(request any) ([]byte, error) {
	if request != nil {
		if err := json.NewEncoder(c.input).Encode(request); err != nil {
			return nil, err
		}
	}
	if !c.lines.Scan() {
		return nil, cmp.Or(c.lines.Err(), io.EOF)
	}
	return c.lines.Bytes(), nil
}

// fail ends the child, and returns what it did with the last of what it said.
func (c *child) fail(what error) error {
	c.failed = true
	c.kill()
	<-c.exited
	if words := c.stderr.String(); words != "" {
		return fmt.Errorf("the environment %s %w\nIts last messages:\n%s", c.command.Name, what, words)
	}
	return fmt.Errorf("the environment %s %w", c.command.Name, what)
}

// end asks the child to exit by closing its input, and kills it if it does not.
func (c *child) end() {
	_ = c.input.Close() // it may be closed already
	select {
	case <-c.exited:
	case <-time.After(grace):
	}
	c.kill()
	<-c.exited
}

// kill also ends any reading and writing that is under way.
func (c *child) kill() {
	select {
	case <-c.exited: // and its number may be another's by now
	default:
		killAll(c.cmd.Process)
	}
	_, _ = c.input.Close(), c.output.Close()
}

// A tail keeps the end of what is written to it.
type tail struct {
	mutex sync.Mutex
	text  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-lastWords):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return strings.ToValidUTF8(strings.TrimSpace(string(t.text)), "")
}
