package transfer

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// Config describes an engine. The zero value works.
type Config struct {
	// Options are for every adapter that the engine opens.
	Options []adapter.Option
	// LocalAddresses are the only ones that the engine dials from, and that it names to peers
	// for a wildcard. Empty means all. If several are in one subnet, the rails
	// start from different ones.
	LocalAddresses []netip.Addr
	// OutageLimit is how long a call waits while its peer has no rail, before it fails with
	// [nd.HostUnreachable]. A Peer that has dialled this engine is closed after as long.
	// Either may take a second more. Zero means 30 seconds.
	OutageLimit time.Duration
	// CacheLimit is how many bytes of Go's heap each adapter keeps registered, and thereby alive,
	// between calls. On a card, a buffer in a larger allocation is copied. Zero means 256 MiB.
	// Memory from mr.Alloc does not count.
	CacheLimit int
}

// An Engine is one end of any number of peers. Its methods are safe for concurrent use.
type Engine struct {
	id       engineID
	config   Config
	opener   listen.Opener
	inbox    inbox
	unfenced atomic.Pointer[map[engineID]unfenced] // see fence.go; replaced under mu

	open    context.Context // ends with Close
	stop    context.CancelCauseFunc
	running sync.WaitGroup // goroutines, and calls that use adapters
	closing sync.Once

	mu          sync.Mutex // guards the rest
	closed      bool
	domains     map[*listen.Adapter]*domain
	listeners   []*listener
	peers       map[*Peer]struct{}
	accepted    map[sessionID]*Peer
	joining     map[linkID]chan listen.Client // links that await their data connection
	links       map[linkID]*link              // until they are sealed
	named       map[string]*Segment
	segments    map[segmentID]*Segment
	lastSegment segmentID
}

// IDs are never 0. All but those of segments are random.
type (
	engineID  uint64
	sessionID uint64
	linkID    uint64
	segmentID uint64
)

func newID[ID ~uint64]() ID { return ID(rand.Uint64() | 1) }

// New returns an engine that does not listen yet. It opens adapters as it needs them.
func New(config Config) (*Engine, error) {
	const op = "New"
	switch {
	case config.OutageLimit < 0:
		return nil, fault.In(op, fault.New(nd.InvalidParameter, "OutageLimit is %v, and may not be below 0", config.OutageLimit))
	case config.CacheLimit < 0:
		return nil, fault.In(op, fault.New(nd.InvalidParameter, "CacheLimit is %d, and may not be below 0", config.CacheLimit))
	}
	config.OutageLimit = cmp.Or(config.OutageLimit, 30*time.Second)
	config.CacheLimit = cmp.Or(config.CacheLimit, 256<<20)
	config.Options, config.LocalAddresses = slices.Clone(config.Options), slices.Clone(config.LocalAddresses)
	for i, local := range config.LocalAddresses {
		if !local.IsValid() || local.IsUnspecified() {
			return nil, fault.In(op, fault.New(nd.InvalidAddress, "LocalAddresses[%d] is %v; name an address of this host, or leave the list empty", i, local))
		}
		config.LocalAddresses[i] = netif.Canonical(local)
	}
	opener, err := (&listen.Cache{CloseRemoved: true}).Opener("", config.Options)
	if err != nil {
		return nil, fault.In(op, err)
	}
	e := &Engine{
		id: newID[engineID](), config: config, opener: opener, inbox: inbox{arrived: make(chan struct{}, 1)},
		domains: map[*listen.Adapter]*domain{}, peers: map[*Peer]struct{}{}, accepted: map[sessionID]*Peer{},
		joining: map[linkID]chan listen.Client{}, links: map[linkID]*link{},
		named: map[string]*Segment{}, segments: map[segmentID]*Segment{},
	}
	e.unfenced.Store(&map[engineID]unfenced{})
	e.open, e.stop = context.WithCancelCause(context.Background())
	return e, nil
}

func (e *Engine) isMissing() bool { return e == nil || e.id == 0 }

// enter keeps Close from releasing the adapters until e.running.Done.
func (e *Engine) enter(op string) error {
	if e.isMissing() {
		return fault.Missing(op, "engine")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return fault.In(op, fault.Closed("engine"))
	}
	e.running.Add(1)
	return nil
}

// Close closes the engine's listeners, peers and segments, in bounded time. Calls that are under
// way fail, and messages that were not received are dropped. It may be called more than once,
// and while other calls run.
func (e *Engine) Close() error {
	if e.isMissing() {
		return nil
	}
	e.closing.Do(func() {
		e.mu.Lock()
		e.closed = true
		peers := slices.Collect(maps.Keys(e.peers))
		e.mu.Unlock()
		cause := fault.Closing("engine")
		for _, p := range peers {
			e.running.Go(func() { p.close(cause) })
		}
		e.stop(cause)
		e.running.Wait()

		e.mu.Lock()
		segments := slices.Collect(maps.Values(e.segments))
		e.mu.Unlock()
		for _, s := range segments {
			s.Close() // A region that this leaves goes with its adapter.
		}
		var releasing sync.WaitGroup // Each may wait for a silent peer.
		for _, d := range e.domains {
			releasing.Go(d.adapter.Release)
		}
		releasing.Wait()
	})
	return nil
}
