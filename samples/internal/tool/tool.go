// Package tool is the frame around the four samples that work on one host. It
// reads the flags that they share, and prints text or JSON.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// A Program describes a sample.
type Program struct {
	Name, Summary string
	Flags         func(*cli.Flags) // declares the program's own flags; may be nil
	Run           func(context.Context, *Run) error
}

// A Run is what a program was asked to do.
type Run struct {
	Address  netip.Addr // the zero value if none was given
	Provider string     // "" leaves the choice to the SDK

	json    bool
	output  io.Writer
	failure error // the first in writing to output
}

// Main runs a program and exits.
func Main(program Program) {
	cli.Main(program.Name, func(ctx context.Context, args []string) error {
		r := &Run{output: os.Stdout}
		var logFile string
		flags := cli.NewFlags(fmt.Sprintf("Usage: %s [flags] [ADDRESS]\n\n%s", program.Name, program.Summary))
		if program.Flags != nil {
			program.Flags(flags)
		}
		flags.Provider(&r.Provider)
		flags.Bool(&r.json, "--json", "print one JSON object a line, and nothing else")
		flags.String(&logFile, "-l, --logFile FILE", "print to FILE instead of standard output")
		address, err := flags.Parse(args, os.Stdout)
		if err != nil {
			return err
		}
		if err := os.Setenv("ND_PROVIDER", r.Provider); err != nil { // for the calls that take no options
			return err
		}
		if address != "" {
			parsed, err := cli.ParseAddress(ctx, address, 0)
			if err != nil {
				return err
			}
			r.Address = parsed.Addr()
		}
		if logFile != "" {
			file, err := os.Create(logFile)
			if err != nil {
				return cli.Errorf(nd.Unsuccessful, "%v", err)
			}
			defer file.Close()
			r.output = file
		}
		err = program.Run(ctx, r)
		return cmp.Or(err, r.failure)
	})
}

// Open opens the adapter of the address, or else that of 127.0.0.1.
func (r *Run) Open() (*adapter.Adapter, error) {
	return adapter.Open(cmp.Or(r.Address, netip.AddrFrom4([4]byte{127, 0, 0, 1})))
}

// Printf prints text, unless JSON was asked for.
func (r *Run) Printf(format string, args ...any) {
	if !r.json {
		_, err := fmt.Fprintf(r.output, format, args...)
		r.note(err)
	}
}

// Emit prints an object, if JSON was asked for.
func (r *Run) Emit(object any) {
	if r.json {
		r.note(json.NewEncoder(r.output).Encode(object))
	}
}

func (r *Run) note(err error) {
	if err != nil && r.failure == nil {
		r.failure = cli.Errorf(nd.Unsuccessful, "%v", err)
	}
}
