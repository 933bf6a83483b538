package nd_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

func TestPortKeepsOrderAsItGrowsAndShrinks(t *testing.T) {
	var port nd.CompletionPort
	posted, taken := 0, 0
	for burst := range 100 {
		for range burst {
			port.Post(&nd.Overlapped{Context: posted})
			posted++
		}
		for ; taken < posted-(99-burst)/2; taken++ {
			if ov := port.Poll(); ov == nil || ov.Context != taken {
				t.Fatalf("entry %d is %+v", taken, ov)
			}
		}
	}
	if ov := port.Poll(); ov != nil {
		t.Errorf("an empty port gave %+v", ov)
	}
}

func TestPortGivesEachEntryToOneWaiterAndCloseWakesAll(t *testing.T) {
	const waiters, entries = 8, 2000
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var port nd.CompletionPort
	var takers [entries]atomic.Int32
	var group sync.WaitGroup
	for range waiters {
		group.Go(func() {
			ov, err := port.Wait(ctx)
			for ; err == nil; ov, err = port.Wait(ctx) {
				takers[ov.Context.(int)].Add(1)
			}
			if !errors.Is(err, nd.Canceled) {
				t.Errorf("the wait ended with %v", err)
			}
		})
	}
	for i := range entries {
		port.Post(&nd.Overlapped{Context: i})
	}
	port.Close()
	port.Post(&nd.Overlapped{Context: 0})
	group.Wait()
	for i := range takers {
		if n := takers[i].Load(); n != 1 {
			t.Fatalf("entry %d was taken %d times", i, n)
		}
	}
}

func TestPortWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	_, err := new(nd.CompletionPort).Wait(ctx)
	if !errors.Is(err, nd.IOTimeout) || !errors.Is(err, context.DeadlineExceeded) || !os.IsTimeout(err) {
		t.Errorf("got %v, want IOTimeout and the context's error", err)
	}
}
