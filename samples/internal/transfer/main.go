// Package transfer is the frame around the four samples that move data. It
// reads their flags, starts one end or both, walks the schedule of sizes and
// prints the figures.
package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// A Program describes a sample.
type Program struct {
	Name, Summary  string
	Port           uint16           // the default
	MaxIterations  int              // for each size, by default
	Messages       int              // counted in each iteration: 2 halves the latency and doubles the rates
	Flags          func(*cli.Flags) // declares the program's own flags; may be nil
	Server, Client func(context.Context, *session.Session, *Run) error
}

// A Run is what one end of a program was asked to do.
type Run struct {
	Options
	Laps Laps

	program  *Program
	output   io.Writer
	provider string
	child    *child       // the server, if this process started it
	orders   <-chan Round // the schedule, if the client started this process
}

// Main runs a program and exits.
func Main(program Program) {
	cli.Main(program.Name, func(ctx context.Context, args []string) error {
		options, err := parseOptions(&program, args, os.Stdout)
		if err != nil {
			return err
		}
		run := &Run{Options: options, program: &program, output: os.Stdout}
		return run.start(ctx, args)
	})
}

func (r *Run) start(ctx context.Context, args []string) error {
	port := r.program.Port
	if r.bothEnds() {
		port = 0
	}
	address, err := cli.ParseAddress(ctx, r.address, port)
	if err != nil {
		return err
	}
	if r.bothEnds() && isChild() {
		return r.runAsChild(ctx, address)
	}
	if r.logFile != "" {
		file, err := os.Create(r.logFile)
		if err != nil {
			return cli.Errorf(nd.Unsuccessful, "%v", err)
		}
		defer file.Close()
		r.output = file
	}
	switch {
	case r.server:
		return r.runServer(ctx, address, func(address netip.AddrPort, provider string) {
			r.Notef("Listening on %v with provider %s.", address, provider)
		})
	case r.client:
		return r.runClient(ctx, address)
	}
	return r.runBothEnds(ctx, args)
}

func (r *Run) runServer(ctx context.Context, address netip.AddrPort, listening func(netip.AddrPort, string)) error {
	return r.runEnd(ctx, r.program.Server, session.Config{Server: true, Address: address, Listening: listening})
}

func (r *Run) runClient(ctx context.Context, address netip.AddrPort) error {
	return r.runEnd(ctx, r.program.Client, session.Config{Address: address})
}

func (r *Run) runEnd(ctx context.Context, end func(context.Context, *session.Session, *Run) error, config session.Config) error {
	config.Provider, config.SGEs, config.Blocking, config.Alloc = r.wantedProvider, r.SGEs, r.blocking, r.alloc
	config.Rate = r.rate
	e, err := session.Open(config)
	if err != nil {
		return err
	}
	r.provider = e.Adapter.Provider()
	err = end(ctx, e, r)
	return cmp.Or(err, ctx.Err(), e.Close())
}

// Notef prints a line for the user, where it does not disturb --json.
func (r *Run) Notef(format string, args ...any) {
	output := r.output
	if r.json {
		output = os.Stderr
	}
	fmt.Fprintf(output, format+"\n", args...)
}
