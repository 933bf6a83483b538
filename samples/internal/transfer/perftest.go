package transfer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// perftestFlags tells what to do in place of each flag of perftest, given by its short and long names.
var perftestFlags = []struct{ names, counterpart string }{
	{"a all", "leave out --size, or give it a range such as 2..8M"},
	{"A atomic_type", "use ndrping --atomic, which measures FetchAndAdd"},
	{"b", "use --bidirectional"},
	{"c connection", "leave it out, since every connection is RC"},
	{"C report-cycles", "leave it out, since times are in microseconds"},
	{"cpu_util", "leave it out, since CPU load is always shown"},
	{"d ib-dev", "use --device NAME"},
	{"D", "use --duration, as in --duration 30s"},
	{"e events", "use -b"},
	{"f margin perform_warm_up", "use --warmup N"},
	{"F CPU-freq", "leave it out, since the clock does not depend on the processor's frequency"},
	{"H report-histogram U report-unsorted", "leave it out, since percentiles of the latency are always shown"},
	{"i ib-port", "use --device NAME:PORT"},
	{"I inline_size", "leave it out, since messages below the adapter's InlineRequestThreshold go inline"},
	{"l post_list Q cq-mod", "leave it out, since the streams chain their requests unless -q is 1"},
	{"m mtu", "set the MTU of the interface"},
	{"n", "use --iters"},
	{"N noPeak", "leave it out, since no peak is computed"},
	{"o outs t tx-depth", "use -q"},
	{"out_json out_json_file output", "use --json, and -l FILE"},
	{"p port", "put the port after the address, as in 192.0.2.7:18515"},
	{"q qp", "use --pairs"},
	{"r rx-depth", "leave it out, since the server posts as many Receives as it needs"},
	{"R rdma_cm z com_rdma_cm", "leave it out, since connections are always made by address"},
	{"rate_limit rate_units rate_limit_type", "use --rate GBPS"},
	{"report_gbits", "leave it out, since Gb/s are always shown"},
	{"report-both", "leave it out, since --bidirectional shows each direction"},
	{"retry_count", "set ND_RETRY_COUNT"},
	{"reversed", "swap -s and -c"},
	{"run_infinitely", "use a long --duration, such as 24h, which shows the rate every second"},
	{"s", "use --size"},
	{"S sl T tos tclass", "set ND_TRAFFIC_CLASS"},
	{"u qp-timeout", "set ND_ACK_TIMEOUT"},
	{"W report-counters", "run ndadapterinfo, which prints the counters"},
	{"x gid-index ipv6 source_ip", "give the address or --device, from which the GID follows"},
}

// perftestValue matches a word that perftest's flag would take, and that is no address.
var perftestValue = regexp.MustCompile(`^(\d+[KM]?|RC|UC|UD|XRC|DC|SRD)$`)

// compareWithPerftest refuses a flag that can only be perftest's, and notes one that may be.
func (o *options) compareWithPerftest(name, next string, declared bool) error {
	counterpart := perftestCounterpart(name)
	flag := cli.Dashed(name)
	switch {
	case counterpart == "":
	case slices.Contains([]string{"s", "S", "c", "p", "r"}, name): // which in Microsoft's samples stand alone
		if perftestValue.MatchString(next) {
			return fmt.Errorf("%s takes no value here; for perftest's %s %s, %s", flag, flag, next, counterpart)
		}
	case !declared:
		return fmt.Errorf("%s is a flag of perftest; %s", flag, counterpart)
	case name != "l" || perftestValue.MatchString(next):
		if meaning := ourMeanings[strings.ToLower(name)]; meaning != "" {
			o.notes = append(o.notes, fmt.Sprintf("Note: %s %s. For perftest's %s, %s.", flag, meaning, flag, counterpart))
		}
	}
	return nil
}

// ourMeanings holds Microsoft's flags that a command line of perftest would set without an error.
var ourMeanings = map[string]string{
	"b": "sleeps until there are results",
	"l": "names the log file",
	"n": "counts the SGEs of a message",
	"q": "counts the requests that are outstanding",
	"r": "measures Read",
}

func perftestCounterpart(name string) string {
	for _, flag := range perftestFlags {
		if slices.Contains(strings.Fields(flag.names), name) {
			return flag.counterpart
		}
	}
	return ""
}
