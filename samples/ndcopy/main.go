// Ndcopy copies a file or standard input into a folder of another host.
//
//	ndcopy -s -d incoming 192.0.2.7
//	ndcopy -c -f image.iso 192.0.2.7
//
// It shows how an ND program in the manner of MS-MPI looks in Go. Small pieces
// travel in eager Sends, under credits. Large ones go by rendezvous: the sender
// names a buffer, and the receiver Reads it and answers with a fenced Send. The
// receiver serves all senders from one shared receive queue and one completion
// queue. Each end is one event loop on an nd.CompletionPort.
//
// Read the files in this order:
//
//	protocol.go   the messages
//	loop.go       GetQueuedCompletionStatus; draining a completion queue, and then Notify
//	sender.go     eager Sends of up to 8,072 bytes, with 4 credits
//	receiver.go   queues that are sized for all credits, so that every Send finds a Receive
//	inbox.go      the Receives, shared or, on a card without that feature, for one sender
//	session.go    rendezvous for pieces of up to 256 KiB; dispatch on a result's contexts;
//	              freeing memory only after all requests have returned
//
// Reading the sender's input and the final flush run on other goroutines, which post their
// outcome to the loop. The loop itself writes the pieces, so a slow disk slows all senders.
// The receiver needs about 1 MiB for each sender.
//
// # Signals and unfinished files
//
// Ctrl-C, SIGTERM and SIGHUP end either side within two seconds. A receiver takes up to five
// more if its disk is slow to remove the unfinished files. Only a receiver that is killed
// leaves one behind, and on Linux the next receiver in that folder removes it.
//
// # Replacing files
//
// Without --overwrite, a name that exists is refused, even if it appeared during the transfer.
// With it, only regular files and symbolic links are replaced. A file keeps its permissions,
// except set-user-ID and similar bits. On Linux it also keeps its owner, group and access
// control list, as far as the receiver may set them.
package main

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

const defaultPort = 54328

const usage = `ndcopy copies a file or standard input into a folder of another host.

  ndcopy -s [-d FOLDER] [--overwrite] [--count N] ADDRESS
  ndcopy -c [-f FILE] [--name NAME] ADDRESS

ADDRESS is the receiver's: ip, ip:port, [ipv6]:port or a host name.`

type options struct {
	receives, sends bool
	address         netip.AddrPort
	provider        string

	folder    string
	overwrite bool
	count     int

	file, name string
}

func main() {
	signal.Ignore(syscall.SIGPIPE) // a report that nobody reads must not end the transfers
	cli.Main("ndcopy", func(ctx context.Context, args []string) error {
		var drafts draftSet
		err := abandonAfter(ctx, closeTime, func() error { return run(ctx, args, &drafts) })
		_ = abandonAfter(ctx, removeTime, func() error { drafts.stop(); return nil }) // in case run was abandoned
		return err
	})
}

func run(ctx context.Context, args []string, drafts *draftSet) error {
	o, err := parse(ctx, args)
	switch {
	case err != nil:
		return err
	case o.receives:
		return receive(ctx, o, drafts)
	}
	return send(ctx, o)
}

func parse(ctx context.Context, args []string) (o options, err error) {
	flags := cli.NewFlags(usage)
	flags.Bool(&o.receives, "-s, --server", "be the server, which receives")
	flags.Bool(&o.sends, "-c, --client", "be the client, which sends")
	flags.String(&o.folder, "-d, --dir FOLDER", "server: where files go (the current folder)")
	flags.Bool(&o.overwrite, "--overwrite", "server: replace files that exist")
	flags.Int(&o.count, 1, "--count N", "server: exit after N transfers (never)")
	flags.String(&o.file, "-f, --file FILE", "client: what to send (standard input)")
	flags.String(&o.name, "--name NAME", "client: the file's name at the server (that of FILE)")
	flags.Provider(&o.provider)
	address, err := flags.Parse(args, os.Stdout)
	if o.file == "-" {
		o.file = ""
	}
	switch {
	case err != nil:
		return o, err
	case o.receives == o.sends || address == "":
		return o, cli.UsageError("want either -s or -c, and an address")
	case o.receives && o.file+o.name != "":
		return o, cli.UsageError("--file and --name are for the client")
	case o.sends && (o.folder != "" || o.overwrite || o.count > 0):
		return o, cli.UsageError("--dir, --overwrite and --count are for the server")
	case o.sends && o.file+o.name == "":
		return o, cli.UsageError("want --file, or a --name for standard input")
	}
	o.folder, o.name = cmp.Or(o.folder, "."), cmp.Or(o.name, filepath.Base(o.file))
	o.address, err = cli.ParseAddress(ctx, address, defaultPort)
	return o, err
}
