// Package cli is the command line that all samples share: flags in Microsoft's
// style, addresses, sizes, and the exit status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/netdirect-go/netdirect/nd"
)

// A UsageError is a mistake on the command line.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Main runs a program under a context that Ctrl-C ends. It exits with 0 on
// success, 2 after a [UsageError], and 1 after any other error.
func Main(name string, program func(ctx context.Context, args []string) error) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills at once

	err := program(ctx, os.Args[1:])
	context.AfterFunc(ctx, func() { // A standard error that nobody reads must not keep a signal from ending it.
		time.Sleep(time.Second)
		os.Exit(1)
	})
	var usage UsageError
	switch {
	case err == nil, errors.Is(err, pflag.ErrHelp):
		os.Exit(0)
	case errors.As(err, &usage):
		fmt.Fprintf(os.Stderr, "%s: %v; see %[1]s --help\n", name, err)
		os.Exit(2)
	case ctx.Err() != nil:
		err = Errorf(nd.Canceled, "interrupted")
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	os.Exit(1)
}

// Errorf returns an error that has an ND status and names it, as the SDK's do.
func Errorf(status nd.Status, format string, args ...any) error {
	return &nd.Error{Status: status, Detail: fmt.Sprintf(format, args...)}
}
