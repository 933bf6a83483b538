package transfer

import (
	"cmp"
	"fmt"
	"io"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// Options is the command line of a transfer sample.
type Options struct {
	SGEs     int  // the most that a message is split into
	Pipeline int  // the most requests of a stream that are outstanding
	Verify   bool // fill and check every message

	server, client  bool
	blocking, alloc bool
	json            bool
	address         string
	wantedProvider  string
	rate            nd.Rate
	logFile         string
	sizes           []int // nil for the default
	iterations      int   // 0 for the default
	warmup          int
}

func (o *Options) bothEnds() bool { return !o.server && !o.client }

const usage = `Usage: %s [flags] [ADDRESS]

%s

With neither -s nor -c it runs both ends, on a free port of ADDRESS (127.0.0.1).
ADDRESS is ip, ip:port, [ipv6]:port or a host name; the default port is %d.
Give both ends the same --size, --iters, --warmup and --verify.`

func parseOptions(program *Program, args []string, help io.Writer) (Options, error) {
	o := Options{SGEs: 1, Pipeline: 128, warmup: defaultWarmup}
	flags := cli.NewFlags(fmt.Sprintf(usage, program.Name, program.Summary, program.Port))
	flags.Bool(&o.server, "-s", "be the server: listen on ADDRESS")
	flags.Bool(&o.client, "-c", "be the client: connect to ADDRESS")
	flags.Bool(new(bool), "-p", "poll for results (the default)")
	flags.Bool(&o.blocking, "-b", "block until there are results")
	flags.Exclusive("s", "c")
	flags.Exclusive("p", "b")
	flags.Int(&o.SGEs, 1, "-n N", "split each message into up to N scatter/gather entries (1)")
	flags.Int(&o.Pipeline, 1, "-q N", "keep up to N requests of a stream outstanding (128)")
	if program.Flags != nil {
		program.Flags(flags)
	}
	flags.Provider(&o.wantedProvider)
	flags.Sizes(&o.sizes, "message")
	flags.Int(&o.iterations, 1, "--iters N", fmt.Sprintf("iterations for each size (up to %d)", program.MaxIterations))
	flags.Int(&o.warmup, 0, "--warmup N", fmt.Sprintf("untimed iterations of %d bytes at the start (%d)", warmupSize, defaultWarmup))
	flags.Func("--rate GBPS", "cap what this end sends at a static rate in Gb/s, such as 2.5 or 10", func(gbps string) (err error) {
		o.rate, err = cli.ParseRate(gbps)
		return err
	})
	flags.Bool(&o.Verify, "--verify", "fill every message with a changing pattern, and check every byte")
	flags.Bool(&o.alloc, "--alloc", "take buffers from mr.Alloc instead of the Go heap")
	flags.Bool(&o.json, "--json", "print one JSON object for each size, and nothing else")
	flags.String(&o.logFile, "-l, --logFile FILE", "print to FILE instead of standard output")

	address, err := flags.Parse(args, help)
	switch {
	case err != nil:
		return o, err
	case address == "" && !o.bothEnds():
		return o, cli.UsageError("-s and -c need an address")
	}
	o.address = cmp.Or(address, "127.0.0.1")
	return o, nil
}
