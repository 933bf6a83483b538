// Plain measures the SDK as a new user would call it: flags 0, one SGE in
// registered memory, a pointer as the context, one completion queue, 32 results
// at a time, and each Receive replaced before the reply is sent. Like
// ucx_perftest, it reuses one buffer for each direction.
//
//	plain -provider shm -work latency -sizes 8,5000 -s 127.0.0.1:20000
//	plain -provider shm -work latency -sizes 8,5000 -c 127.0.0.1:20000
//
// Give both ends the same flags. The works are:
//
//	latency  a Send and its reply; a message is half a round trip
//	send     a stream of Sends, timed until the server has them all
//	write    a stream of Writes to a buffer from mr.Alloc, timed likewise
//	add      a FetchAndAdd on such a buffer, and its result; the size must be 8
//
// The client prints one JSON object for each size, with the keys of the samples.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"
)

var (
	provider = flag.String("provider", "", "the provider, such as shm or iwarp")
	workName = flag.String("work", "latency", "latency, send, write or add")
	sizeList = flag.String("sizes", "8", "the bytes in a message, separated by commas")
	duration = flag.Duration("time", 60*time.Millisecond, "how long to measure each size")
	depth    = flag.Int("depth", 0, "the depth of each queue; zero means a queue pair's default")
	useSRQ   = flag.Bool("srq", false, "post the Receives to a shared receive queue")
	useWait  = flag.Bool("wait", false, "take results with Wait instead of GetResults")
	profile  = flag.String("cpuprofile", "", "write this end's CPU profile to a file")
	listen   = flag.String("s", "", "be the server at this address")
	dial     = flag.String("c", "", "be the client of the server at this address")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("plain: ")
	flag.Parse()
	w, known := works[*workName]
	if !known || (*listen == "") == (*dial == "") || *duration <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	address, sizes := must(netip.ParseAddrPort(*listen+*dial)), must(parseSizes(*sizeList))
	if *profile != "" {
		file := must(os.Create(*profile))
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	e := open(address.Addr(), sizes)
	defer e.adapter.Close()
	if *listen != "" {
		runServer(e, address, w)
	} else {
		runClient(e, address, w, sizes)
	}
}

func parseSizes(list string) (sizes []int, err error) {
	for word := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < 1 {
			return nil, fmt.Errorf("the size %q is not a positive number", word)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
