package shm

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/wv"
)

func TestStoresBypassTheCacheOnlyIfOrdinaryOnesAreSlow(t *testing.T) {
	type trials = [2]time.Duration
	const fast, slow = memoryTime / 2, 2 * memoryTime
	for name, c := range map[string]struct {
		cached, uncached trials
		want             bool
	}{
		"far cores":                  {trials{slow, slow}, trials{fast, fast}, true},
		"near cores":                 {trials{fast, fast}, trials{fast / 2, fast / 2}, false},
		"both kinds are slow":        {trials{slow, slow}, trials{slow, slow}, false},
		"one trial was interrupted":  {trials{time.Second, fast}, trials{fast, fast}, false},
		"the first had fresh pages":  {trials{time.Second, 0}, trials{fast, 0}, false},
		"the other kind interrupted": {trials{slow, slow}, trials{time.Second, fast}, true},
	} {
		choice := storeChoice{cached: c.cached, uncached: c.uncached, isUncached: !c.want}
		if choice.choose(); choice.isUncached != c.want {
			t.Errorf("%s: isUncached is %v", name, choice.isUncached)
		}
	}
}

// source is not on a stack, which may move away from an SGE's address.
var source = make([]byte, maxFragment)

func TestEveryKindOfStoreFillsItsFragment(t *testing.T) {
	bytesSource := rand.NewChaCha8([32]byte{})
	random := rand.New(bytesSource)
	var c storeChoice
	for range 8 * trialInterval {
		_, _ = bytesSource.Read(source)
		c.isUncached = random.IntN(2) == 0
		fragment := make([]byte, random.IntN(len(source)+1)*min(random.IntN(8), 1)) // that of a Read is empty
		c.fill(fragment, []wv.SGE{{Address: cpu.Address(source), Length: uint32(len(source))}}, len(source), 0)
		if !bytes.Equal(fragment, source[:len(fragment)]) {
			t.Fatalf("fragment %d, of %d bytes, is wrong", c.fragments, len(fragment))
		}
	}
	if c.cached[1] == 0 || c.uncached[1] == 0 {
		t.Errorf("the trials were not repeated: %+v", c)
	}
}

func TestAMessageIsCutUpOnlyForAReaderThatWaits(t *testing.T) {
	for name, c := range map[string]struct {
		sent, left           int
		unacked              uint64
		isAsleep, isUncached bool
		want                 uint64
	}{
		"short":          {left: 8191, want: maxFragment},
		"two parts":      {left: 8192, want: 4096},
		"four parts":     {left: 32 << 10, want: 8 << 10},
		"its third part": {sent: 16 << 10, left: 16 << 10, unacked: 16<<10 + 2*lineSize, want: 8 << 10},
		"long":           {left: 1 << 20, want: maxFragment},
		"in a stream":    {left: 32 << 10, unacked: 32 << 10, want: maxFragment},
		"asleep":         {left: 32 << 10, isAsleep: true, want: maxFragment},
		"past the cache": {left: 32 << 10, isUncached: true, want: 16 << 10},
	} {
		l := link{isPolled: !c.isAsleep, stores: storeChoice{fragments: 2, isUncached: c.isUncached}}
		if got := l.fragmentSize(&writer{produced: c.unacked}, c.sent, c.left); got != c.want {
			t.Errorf("%s: fragments of up to %d bytes, want %d", name, got, c.want)
		}
	}
}
