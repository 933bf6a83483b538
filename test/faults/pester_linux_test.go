package faults

import (
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// churnUntil has the client visit the server, in each style at least twice, and
// until both have had enough.
func churnUntil(t *testing.T, client, server *puppet, address netip.AddrPort, enough func(signals, collections int) bool) {
	t.Helper()
	hadEnough := func(p *puppet) bool {
		var signals, collections int
		p.tell(orderTally)
		p.hearNumbers(&signals, &collections)
		return enough(signals, collections)
	}
	deadline := time.Now().Add(3 * fixture.Patience)
	for visits := 0; visits < 8 || !hadEnough(client) || !hadEnough(server); visits++ {
		if time.Now().After(deadline) {
			t.Fatalf("after %d visits the processes have still had too little of the fault", visits)
		}
		client.tell(orderVisit, address)
		fixture.Must(t, client.hearOutcome())
	}
}

func TestSignalsRainOnEveryThread(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		client, server := startPuppet(t, target), startPuppet(t, target)
		var raining sync.WaitGroup
		dry := make(chan struct{})
		defer raining.Wait()
		defer close(dry)
		for _, p := range []*puppet{client, server} {
			p.tell(orderTakeSignal)
			p.hear()
			raining.Go(func() { rainOn(p.command.Process.Pid, dry) })
		}
		churnUntil(t, client, server, server.listen(orderServe), func(signals, _ int) bool { return signals >= 100 })
	})
}

// rainOn aims at each thread, since the kernel would spare those that sleep in a call.
func rainOn(pid int, dry <-chan struct{}) {
	for n := 0; ; n++ {
		began := time.Now()
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		for i, thread := range threads {
			tid, _ := strconv.Atoi(thread.Name())
			_ = unix.Tgkill(pid, tid, rainSignals[(n+i)%len(rainSignals)]) // it may have ended
		}
		select {
		case <-dry:
			return
		case <-time.After(time.Millisecond + 4*time.Since(began)): // which leaves a slow machine time to work
		}
	}
}

func TestGarbageCollectorRunsFlatOut(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		const spoilFreed = "GODEBUG=clobberfree=1"
		client, server := startPuppet(t, target, spoilFreed), startPuppet(t, target, spoilFreed)
		client.tell(orderCollect)
		server.tell(orderCollect)
		churnUntil(t, client, server, server.listen(orderServe), func(_, collections int) bool { return collections >= 100 })
	})
}
