package child

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// streams are the pipes to a child. Package exec's own would make Wait last
// until every descendant had closed them, and those must be killed first.
type streams struct {
	ours, theirs []*os.File
	feed         func()
	copying      sync.WaitGroup
}

func (s *streams) connect(cmd *exec.Cmd, c Command) (err error) {
	if cmd.Stdin, err = s.input(c.Stdin); err != nil {
		return err
	}
	if cmd.Stdout, err = s.output(c.Stdout); err != nil {
		return err
	}
	cmd.Stderr, err = s.output(c.Stderr)
	return err
}

func (s *streams) input(from io.Reader) (io.Reader, error) {
	if _, isFile := from.(*os.File); isFile || from == nil {
		return from, nil
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.ours, s.theirs = append(s.ours, ours), append(s.theirs, theirs)
	s.feed = func() {
		_, _ = io.Copy(ours, from) // a child need not read its input
		ours.Close()
	}
	return theirs, nil
}

func (s *streams) output(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.ours, s.theirs = append(s.ours, ours), append(s.theirs, theirs)
	s.copying.Go(func() {
		if _, err := io.Copy(to, ours); err != nil {
			_, _ = io.Copy(io.Discard, ours) // so that the child never blocks
		}
	})
	return theirs, nil
}

// started leaves the child's ends to the child, and begins to feed it.
func (s *streams) started() {
	closeAll(s.theirs)
	if s.feed != nil {
		go s.feed()
	}
}

// drain waits for the end of the output. That comes at once, unless a process
// that left the group holds a pipe. The wait is counted in steps, so that a
// pause of this process cannot use it up and cut the output short.
func (s *streams) drain() {
	const steps, step = 20, 100 * time.Millisecond
	copied := make(chan struct{})
	go func() {
		s.copying.Wait()
		close(copied)
	}()
	for range steps {
		select {
		case <-copied:
			return
		case <-time.After(step):
		}
	}
}

func (s *streams) close() {
	closeAll(s.theirs)
	closeAll(s.ours)
	s.copying.Wait()
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
