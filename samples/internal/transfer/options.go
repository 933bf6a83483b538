package transfer

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/cpu"
)

// options is the command line of a transfer sample.
type options struct {
	Settings
	program *Program

	server, client       bool
	address              string
	provider, deviceName string
	cpus, serverCPUs     cpu.Set

	sizes      []int // nil for the default
	iterations int   // 0 for the default
	duration   time.Duration
	warmup     int

	json              bool
	logFile, plotFile string
	notes             []string // on flags that mean something else in perftest
}

func (o *options) bothEnds() bool { return !o.server && !o.client }

const usage = `Usage: %s [flags] [ADDRESS]

%s

With neither -s nor -c it runs both ends, on a free port of ADDRESS (127.0.0.1).
ADDRESS is ip, ip:port, [ipv6]:port or a host name; the default port is %d.
Only the client needs the settings, unless the peer is Microsoft's program.`

func parseOptions(program *Program, args []string, help io.Writer) (o options, err error) {
	o = options{program: program, warmup: defaultWarmup, Settings: Settings{Operation: program.Operation, SGEs: 1, Pipeline: 128, Pairs: 1}}
	flags := cli.NewFlags(fmt.Sprintf(usage, program.Name, program.Summary, program.Port))
	flags.Inspect = o.compareWithPerftest
	var read, atomic bool
	o.declarePlace(flags)
	switch {
	case program.Operation == Write && program.isPingPong():
		flags.Bool(&o.Force, "--force", "run even if the adapter does not promise in-order DMA")
	case program.offers(Read):
		flags.Bool(new(bool), "-w, --write", "measure Write (the default)")
		flags.Bool(&read, "-r, --read", "measure Read; with -q 1, its latency")
		flags.Bool(&atomic, "--atomic", "measure FetchAndAdd; with -q 1, its latency")
		flags.Exclusive("w", "r", "atomic")
	}
	o.declareWork(flags)
	flags.Bool(&o.json, "--json", "print one JSON object for each size, and notes on standard error")
	flags.String(&o.plotFile, "--plot FILE", "draw bandwidth and latency by size, as SVG")
	flags.String(&o.logFile, "-l, --logFile FILE", "print to FILE instead of standard output")
	if o.address, err = flags.Parse(args, help); err != nil {
		return o, err
	}

	if read {
		o.Operation = Read
	} else if atomic {
		o.Operation = FetchAndAdd
	}
	for _, round := range o.schedule() {
		o.LargestSize = max(o.LargestSize, round.Size)
	}
	return o, o.checkUsage()
}

// declarePlace declares the flags that say where an end runs.
func (o *options) declarePlace(flags *cli.Flags) {
	flags.Bool(&o.server, "-s, --server", "be the server: listen on ADDRESS")
	flags.Bool(&o.client, "-c, --client", "be the client: connect to ADDRESS")
	flags.Exclusive("s", "c")
	flags.String(&o.deviceName, "--device NAME[:PORT]", "the adapter, such as mlx5_0, mlx5_0:2 or eth0; a server then needs no ADDRESS")
	flags.Provider(&o.provider)
	flags.Func("--cpu N", "pin this end to a processor, or to several, such as 4-7", o.cpus.Parse)
	flags.Func("--server-cpu N", "with neither -s nor -c, pin the server; --cpu pins the client", o.serverCPUs.Parse)
}

// declareWork declares the flags that say what is measured.
func (o *options) declareWork(flags *cli.Flags) {
	flags.Sizes(&o.sizes, "message")
	flags.Int(&o.iterations, 1, "--iters N", fmt.Sprintf("iterations for each size and queue pair (up to %d)", o.program.MaxIterations))
	flags.Duration(&o.duration, "--duration TIME", "run each size for that long, such as 10s")
	flags.Exclusive("iters", "duration")
	flags.Int(&o.warmup, 0, "--warmup N", fmt.Sprintf("untimed iterations of %d bytes at the start (%d)", warmupSize, defaultWarmup))
	flags.Int(&o.Pairs, 1, "--pairs N", "queue pairs that work at once (1)")
	flags.Bool(&o.Bidirectional, "--bidirectional", "run in both directions at once")
	flags.Int(&o.Pipeline, 1, "-q, --depth N", "keep up to N requests of a stream outstanding (128)")
	flags.Int(&o.SGEs, 1, "-n, --sges N", "split each message into up to N scatter/gather entries (1)")
	flags.Bool(new(bool), "-p, --poll", "poll for results (the default)")
	flags.Bool(&o.Blocking, "-b, --block", "sleep until there are results")
	flags.Exclusive("p", "b")
	flags.Func("--rate GBPS", "cap each queue pair at a static rate in Gb/s, such as 2.5 or 10", func(gbps string) (err error) {
		o.Rate, err = cli.ParseRate(gbps)
		return err
	})
	flags.Bool(&o.Verify, "--verify", "fill every message with a changing pattern, and check every byte")
	flags.Bool(&o.Alloc, "--alloc", "take buffers from mr.Alloc instead of the Go heap")
}

func (o *options) checkUsage() error {
	switch {
	case o.address == "" && (o.client || o.server && o.deviceName == ""):
		return cli.UsageError("-s and -c need an address, although a server can take it from --device")
	case o.serverCPUs != nil && !o.bothEnds():
		return cli.UsageError("--server-cpu is for a run of both ends; give a server --cpu")
	case o.plotFile != "" && o.server:
		return cli.UsageError("--plot is for the client, which has the figures")
	case o.Operation == FetchAndAdd && o.sizes != nil && !slices.Equal(o.sizes, []int{WordSize}):
		return cli.UsageError("--atomic works on 8 bytes, and takes no other --size")
	}
	if err := o.check(o.program); err != nil {
		return cli.UsageError(err.Error())
	}
	return nil
}

// ownExtension returns a flag of these options that a foreign peer cannot follow, or "".
func (o *options) ownExtension() string {
	switch {
	case o.Pairs > 1:
		return "--pairs"
	case o.Bidirectional:
		return "--bidirectional"
	case o.Operation == FetchAndAdd:
		return "--atomic"
	case o.duration > 0 && o.program.isPingPong():
		return "--duration"
	}
	return ""
}
