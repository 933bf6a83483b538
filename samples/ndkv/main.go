// Ndkv is a small key-value store whose clients work on the server's memory themselves.
//
//	ndkv                                            # a demonstration, on this machine
//	ndkv -s 192.0.2.7                               # the server
//	echo 'put colour red' | ndkv -c 192.0.2.7       # a client
//
// A client reads commands from standard input, and exits if one fails:
//
//	get KEY          prints the value in quotes, or "not found"
//	put KEY VALUE    prints "ok"
//	watch            prints every entry, and then each that changes
//
// A get Reads a record, and Reads it again if it is torn. A put takes a lock with
// CompareAndSwap, Writes the record, and commits it with another CompareAndSwap. It then tells
// the server with WriteWithImmediate, and the server tells the watchers. Several quick changes
// of a key may show as one. Gets and puts are linearizable.
//
// If a client dies holding a lock, its put has no effect, and gets return the old value. The
// next put of that key takes over the lock, once the server has seen the connection end.
// A client that is only stopped keeps its lock: other puts of that key fail after ten
// seconds. To try either case, give a client --hold SECONDS, which pauses before each commit.
//
// The store holds 1,024 keys, each of up to 500 bytes with its value, and serves 64 clients
// at once. It keeps nothing on disk, and trusts its clients. Its default port is 54329. The
// adapter needs AdapterAtomics and AdapterWriteWithImmediate; --provider chooses one.
//
// Read table.go first, then client.go and server.go.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

const defaultPort = 54329

const usage = `ndkv is a key-value store whose clients Read, Write and lock the server's memory.

  ndkv [ADDRESS]       shows a server and two clients at work
  ndkv -s ADDRESS
  ndkv -c ADDRESS      takes commands from standard input, one on each line:
                       put KEY VALUE, get KEY, or watch

ADDRESS is the server's: ip, ip:port, [ipv6]:port or a host name.`

func main() { cli.Main("ndkv", run) }

func run(ctx context.Context, args []string) error {
	var serves, isClient bool
	var provider string
	var holdSeconds int
	flags := cli.NewFlags(usage)
	flags.Bool(&serves, "-s, --server", "be the server")
	flags.Bool(&isClient, "-c, --client", "be a client")
	flags.Exclusive("s", "c")
	flags.Int(&holdSeconds, 0, "--hold SECONDS", "client: pause before each commit, to try what a death there does")
	flags.Provider(&provider)
	text, err := flags.Parse(args, os.Stdout)
	port := uint16(defaultPort)
	switch {
	case err != nil:
		return err
	case holdSeconds > 0 && !isClient:
		return cli.UsageError("--hold is for a client")
	case !serves && !isClient:
		port = 0
	case text == "":
		return cli.UsageError("want the server's address")
	}
	address, err := cli.ParseAddress(ctx, cmp.Or(text, "127.0.0.1"), port)
	if err != nil {
		return err
	}

	option := adapter.WithProvider(provider)
	if isClient {
		c, err := dial(ctx, address, option)
		if err != nil {
			return err
		}
		defer c.Close()
		c.hold = time.Duration(holdSeconds) * time.Second
		return obey(ctx, c, os.Stdin)
	}
	s, err := listen(address, option)
	if err != nil {
		return err
	}
	defer s.close()
	fmt.Printf("Listening on %v with provider %s.\n", s.listener.Addr(), s.listener.Adapter().Provider())
	if serves {
		return s.serve(ctx)
	}
	return demonstrate(ctx, s, option)
}

// demonstrate has one client put and get, while another watches.
func demonstrate(ctx context.Context, s *server, option adapter.Option) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s.running.Go(func() { stop(s.serve(ctx)) })
	writer, err := dial(ctx, s.listener.Addr(), option)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer writer.Close()
	watcher, err := dial(ctx, s.listener.Addr(), option)
	if err != nil {
		return err
	}
	defer watcher.Close()
	for _, value := range []string{"red", "green"} {
		for _, line := range []string{"get colour", "put colour " + value} {
			fmt.Printf("%s: ", line)
			if err := execute(ctx, writer, line); err != nil {
				return err
			}
		}
		fmt.Print("the watcher sees: ")
		if err := printChanges(ctx, watcher); err != nil {
			return err
		}
	}
	return nil
}
