// Package transfer is the frame around the four samples that move data. It reads their
// flags, makes their connections, walks the schedule of sizes and prints the figures.
//
// Each connection has an [Initiator] at one end, which is timed, and a [Responder] at the
// other. What they exchange is the protocol of Microsoft's sample of the same name.
//
// The client's first request carries its [Settings] as private data, which other programs
// ignore. If the server's answer shows that it is one of these samples, the client also makes
// a control connection, which announces each round, and one more connection for each further
// pair and direction. With --bidirectional, half of them have their initiator in the server.
package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// Main runs a program and exits.
func Main(program Program) {
	cli.Main(program.Name, func(ctx context.Context, args []string) error {
		o, err := parseOptions(&program, args, os.Stdout)
		if err != nil {
			return err
		}
		return (&run{options: o, output: os.Stdout}).start(ctx, args)
	})
}

// A run is what this process was asked to do.
type run struct {
	options
	output io.Writer
	device session.Device // empty without --device
}

func (r *run) start(ctx context.Context, args []string) error {
	address, err := r.serverAddress(ctx)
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
			r.notef("Listening on %v with provider %s.", address, provider)
		})
	case r.client:
		return r.runClient(ctx, address)
	}
	return r.runBothEnds(ctx, args)
}

// serverAddress also looks up --device, whose first address completes an empty one or ":port".
func (r *run) serverAddress(ctx context.Context) (address netip.AddrPort, err error) {
	host, port := "127.0.0.1", r.program.Port
	if r.bothEnds() {
		port = 0
	}
	if r.deviceName != "" {
		if r.device, err = session.FindDevice(r.deviceName, r.provider); err != nil {
			return address, err
		}
		host, r.provider = r.device.Addresses[0].String(), r.device.Provider
	}
	text := cmp.Or(r.address, host)
	if given, port, err := net.SplitHostPort(text); err == nil && given == "" && r.deviceName != "" && !r.client {
		text = net.JoinHostPort(host, port)
	}
	if address, err = cli.ParseAddress(ctx, text, port); err != nil {
		return address, err
	}
	if r.deviceName != "" && !r.client && !slices.Contains(r.device.Addresses, address.Addr()) {
		err = cli.Errorf(nd.InvalidAddress, "%v is not an address of %s, which has %v", address.Addr(), r.deviceName, r.device.Addresses)
	}
	return address, err
}

// clientAddress returns the local address from which to connect to a server.
func (r *run) clientAddress(server netip.Addr) (netip.Addr, error) {
	if r.deviceName != "" {
		return r.device.AddressFor(server)
	}
	return adapter.ResolveAddress(server)
}

// notef prints a line for the user, where it does not disturb --json.
func (r *run) notef(format string, args ...any) {
	output := r.output
	if r.json {
		output = os.Stderr
	}
	fmt.Fprintf(output, format+"\n", args...)
}
