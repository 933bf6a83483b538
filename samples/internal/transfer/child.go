package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// To run both ends, a sample starts itself again with childVariable set, and is
// the client of that child. The child prints its address, reads each Round from
// standard input, and stops when that ends, so it never outlives its parent.
const childVariable = "ND_SAMPLE_CHILD"

// childPatience is how long a child may take to exit after its client is done.
const childPatience = 10 * time.Second

func isChild() bool { return os.Getenv(childVariable) != "" }

func (r *Run) runAsChild(ctx context.Context, address netip.AddrPort) error {
	signal.Ignore(os.Interrupt) // the parent gets the same Ctrl-C, and ends both
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	orders := make(chan Round, len(r.schedule()))
	go func() {
		defer cancel()
		defer close(orders)
		for {
			var round Round
			if _, err := fmt.Scan(&round.Size, &round.Iterations, &round.Warmup); err != nil {
				return
			}
			orders <- round
		}
	}()
	r.orders, r.output, r.json = orders, io.Discard, false
	return r.runServer(ctx, address, func(address netip.AddrPort, _ string) { fmt.Println(address) })
}

func (r *Run) runBothEnds(ctx context.Context, args []string) (err error) {
	if r.child, err = startChild(ctx, args); err != nil {
		return cli.Errorf(nd.Unsuccessful, "starting the server: %v", err)
	}
	address, err := r.child.address()
	if err != nil {
		return cmp.Or(r.child.wait(), err)
	}
	err = r.runClient(ctx, address)
	if err == nil || errors.Is(err, session.ErrEnded) {
		return cmp.Or(r.child.wait(), err) // if the server left, it knows why
	}
	r.child.input.Close()
	_ = r.child.wait() // it can only report that its client left
	return err
}

type child struct {
	command   *exec.Cmd
	input     io.WriteCloser
	output    io.Reader
	complaint bytes.Buffer
}

func startChild(ctx context.Context, args []string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{command: exec.CommandContext(ctx, self, args...)}
	c.command.Env = append(os.Environ(), childVariable+"=1")
	c.command.Stderr = &c.complaint
	c.command.Cancel = func() error { return c.input.Close() }
	c.command.WaitDelay = childPatience
	if c.input, err = c.command.StdinPipe(); err != nil {
		return nil, err
	}
	if c.output, err = c.command.StdoutPipe(); err != nil {
		return nil, err
	}
	return c, c.command.Start()
}

func (c *child) address() (netip.AddrPort, error) {
	var text string
	if _, err := fmt.Fscanln(c.output, &text); err != nil {
		return netip.AddrPort{}, cli.Errorf(nd.Unsuccessful, "the server did not start: %v", err)
	}
	return netip.ParseAddrPort(text)
}

// order announces a round. If the child is gone, the connection tells.
func (c *child) order(round Round) {
	fmt.Fprintln(c.input, round.Size, round.Iterations, round.Warmup)
}

// wait returns the child's failure, in its own words if it left any.
func (c *child) wait() error {
	kill := time.AfterFunc(childPatience, func() { _ = c.command.Process.Kill() })
	defer kill.Stop()
	err := c.command.Wait()
	if err == nil {
		return nil
	}
	if _, words, ok := strings.Cut(strings.TrimSpace(c.complaint.String()), ": "); ok {
		return errors.New("server: " + words)
	}
	return cli.Errorf(nd.ConnectionAborted, "server: %v", err)
}
