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
// the client of that child. The child prints its address, and stops when its
// standard input ends, so it never outlives its parent.
const childVariable = "ND_SAMPLE_CHILD"

// childPatience is how long a child may take to exit after its client is done.
const childPatience = 10 * time.Second

func isChild() bool { return os.Getenv(childVariable) != "" }

func (r *run) runAsChild(ctx context.Context, address netip.AddrPort) error {
	signal.Ignore(os.Interrupt) // the parent gets the same Ctrl-C, and ends both
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	r.output, r.json, r.cpus = io.Discard, false, r.serverCPUs
	return r.runServer(ctx, address, func(address netip.AddrPort, _ string) { fmt.Println(address) })
}

func (r *run) runBothEnds(ctx context.Context, args []string) error {
	server, err := startChild(ctx, args)
	if err != nil {
		return cli.Errorf(nd.Unsuccessful, "starting the server: %v", err)
	}
	address, err := server.address()
	if err != nil {
		return cmp.Or(server.wait(), err)
	}
	err = r.runClient(ctx, address)
	if err == nil || errors.Is(err, session.ErrEnded) {
		return cmp.Or(server.wait(), err) // if the server left, it knows why
	}
	server.input.Close()
	_ = server.wait() // it can only report that its client left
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
