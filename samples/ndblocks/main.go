// Ndblocks serves a pool of memory with package transfer, and measures it over every rail.
//
//	ndblocks                                  # both ends, on this machine
//	ndblocks -s                               # the server, on every address
//	ndblocks -c 192.0.2.7 --duration 60       # a client; pull a cable meanwhile
//
// Each word of the pool holds its own offset, and clients Write just that. So any
// number of them can check what they Read.
package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/transfer"
)

const (
	defaultPort = 54330
	segmentName = "ndblocks"
	wordSize    = 8
)

const usage = `ndblocks serves a pool of memory, and measures Reads or Writes of its blocks on each rail.

  ndblocks                     runs both ends on this machine
  ndblocks -s [ADDRESS,...]    serves on these addresses, or else on all
  ndblocks -c ADDRESS          measures; one of the server's addresses is enough

ADDRESS is ip, ip:port, [ipv6]:port or a host name.`

func main() { cli.Main("ndblocks", run) }

func run(ctx context.Context, args []string) error {
	var serves, isClient bool
	var provider string
	poolSize := 256 << 20
	load := load{blockSize: 256 << 10, blocks: 4, goroutines: 16, duration: 3 * time.Second}
	flags := cli.NewFlags(usage)
	flags.Bool(&serves, "-s, --server", "be the server")
	flags.Bool(&isClient, "-c, --client", "be a client")
	flags.Exclusive("s", "c")
	sizeFlag(flags, &poolSize, "--pool BYTES", "server: the size of the pool (256M)")
	sizeFlag(flags, &load.blockSize, "--size BYTES", "the size of a block (256K)")
	flags.Int(&load.blocks, 1, "--blocks COUNT", "blocks in each call (4)")
	flags.Int(&load.goroutines, 1, "--goroutines COUNT", "calls at a time (16)")
	flags.Duration(&load.duration, "--duration TIME", "how long to measure (3s)")
	flags.Bool(&load.writes, "-w, --write", "Write instead of Read")
	flags.Bool(&load.verifies, "--verify", "check every byte, which costs speed; Writes are read back")
	flags.Provider(&provider)
	addresses, err := flags.Parse(args, os.Stdout)
	switch {
	case err != nil:
		return err
	case isClient && addresses == "":
		return cli.UsageError("want the server's address")
	case !isClient && !serves && addresses != "":
		return cli.UsageError("an address needs -s or -c")
	}

	config := transfer.Config{Options: []adapter.Option{adapter.WithProvider(provider)}}
	if isClient {
		address, err := cli.ParseAddress(ctx, addresses, defaultPort)
		if err != nil {
			return err
		}
		return measure(ctx, config, address.String(), load)
	}
	server, err := transfer.New(config)
	if err != nil {
		return err
	}
	defer server.Close()
	if !serves {
		addresses = "127.0.0.1:0"
	}
	address, err := serve(ctx, server, poolSize, addresses)
	if err != nil {
		return err
	}
	if !serves {
		return measure(ctx, config, address, load)
	}
	<-ctx.Done()
	return nil
}

func sizeFlag(flags *cli.Flags, size *int, spelling, help string) {
	flags.Func(spelling, help, func(value string) error {
		sizes, err := cli.ParseSizes(value)
		if err != nil || len(sizes) != 1 || sizes[0] == 0 || sizes[0]%wordSize != 0 {
			return cmp.Or(err, errors.New("want one size that is a multiple of 8, such as 64K"))
		}
		*size = sizes[0]
		return nil
	})
}

// serve exposes a pool, and returns the last address that it listens on. The engine does the rest.
func serve(ctx context.Context, engine *transfer.Engine, size int, list string) (last string, _ error) {
	pool, err := mr.Alloc(size)
	if err != nil {
		return "", err
	}
	fill(transfer.Block{Buffer: pool})
	if _, err := engine.Expose(segmentName, pool, transfer.ReadWrite); err != nil {
		return "", err
	}
	for text := range strings.SplitSeq(list, ",") {
		address := ":" + strconv.Itoa(defaultPort)
		if list != "" {
			parsed, err := cli.ParseAddress(ctx, text, defaultPort)
			if err != nil {
				return "", err
			}
			address = parsed.String()
		}
		bound, err := engine.Listen(address)
		if err != nil {
			return "", err
		}
		last = bound.String()
		fmt.Printf("Serving %d bytes on %s.\n", size, last)
	}
	return last, nil
}

// fill gives a block the contents that it has in the pool.
func fill(b transfer.Block) {
	for i := 0; i < len(b.Buffer); i += wordSize {
		binary.LittleEndian.PutUint64(b.Buffer[i:], uint64(b.Offset)+uint64(i))
	}
}

func check(b transfer.Block) error {
	for i := 0; i < len(b.Buffer); i += wordSize {
		if got, offset := binary.LittleEndian.Uint64(b.Buffer[i:]), uint64(b.Offset)+uint64(i); got != offset {
			return fmt.Errorf("the word at offset %d is %d", offset, got)
		}
	}
	return nil
}
