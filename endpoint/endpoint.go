package endpoint

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// An Endpoint is one end of a connection. Its methods are safe for concurrent use.
type Endpoint struct {
	adapter   *listen.Adapter // of which it is a user
	connector *cm.Connector
	pair      *qp.QueuePair
	queue     *cq.CompletionQueue
	ownsQueue bool
	peerData  []byte

	ended   atomic.Bool  // the connection has ended, and every request has its result
	waiters atomic.Int32 // calls of Wait

	closing sync.Once
	mu      sync.Mutex // guards the rest
	regions []*mr.MemoryRegion
	onClose []func()
	closed  bool
}

func (e *Endpoint) createQueues(config qp.Config) (err error) {
	info := &e.adapter.Info
	config.ReceiveQueueDepth = cmp.Or(config.ReceiveQueueDepth, min(defaultDepth, info.MaxReceiveQueueDepth))
	config.InitiatorQueueDepth = cmp.Or(config.InitiatorQueueDepth, min(defaultDepth, info.MaxInitiatorQueueDepth))
	if config.InitiatorCQ == nil {
		// A depth that is out of range is left to CreateQueuePair, which names the field.
		depth := inRangeOrOne(config.InitiatorQueueDepth, info.MaxInitiatorQueueDepth)
		if config.ReceiveCQ == nil {
			depth += inRangeOrOne(config.ReceiveQueueDepth, info.MaxReceiveQueueDepth)
		}
		if config.InitiatorCQ, err = e.adapter.CreateCompletionQueue(cq.Config{Depth: depth}); err != nil {
			return err
		}
		e.ownsQueue = true
	}
	e.queue, config.ReceiveCQ = config.InitiatorCQ, cmp.Or(config.ReceiveCQ, config.InitiatorCQ)
	e.pair, err = e.adapter.CreateQueuePair(config)
	return err
}

func inRangeOrOne(depth, limit int) int {
	if depth < 1 || depth > limit {
		return 1
	}
	return depth
}

func (e *Endpoint) isMissing() bool { return e == nil || e.adapter == nil }

// QueuePair returns the queue pair, which takes the requests.
func (e *Endpoint) QueuePair() *qp.QueuePair {
	if e == nil {
		return nil
	}
	return e.pair
}

// CompletionQueue returns the queue pair's InitiatorCQ. Unless the Config names
// another, the results of Receives arrive there too.
func (e *Endpoint) CompletionQueue() *cq.CompletionQueue {
	if e == nil {
		return nil
	}
	return e.queue
}

// Connector returns the connector, which has the addresses and the read limits, and
// tells of the connection's end.
func (e *Endpoint) Connector() *cm.Connector {
	if e == nil {
		return nil
	}
	return e.connector
}

// Adapter returns the adapter. The endpoints of a listener on one address share one.
func (e *Endpoint) Adapter() *adapter.Adapter {
	if e.isMissing() {
		return nil
	}
	return e.adapter.Adapter
}

// PeerData returns a copy of the peer's private data, which InfiniBand and RoCE pad with
// zeros. There is none yet while Dial calls Prepare.
func (e *Endpoint) PeerData() []byte {
	if e == nil {
		return nil
	}
	return slices.Clone(e.peerData)
}

// Register registers buffer on the endpoint's adapter, for as long as the connection lasts.
// The endpoint's Close closes the region. For short-lived buffers, use the adapter's Register,
// and close the region yourself.
func (e *Endpoint) Register(buffer []byte, flags nd.MRFlags) (*mr.MemoryRegion, error) {
	const op = "Register"
	if e.isMissing() {
		return nil, fault.Missing(op, "endpoint")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, fault.In(op, fault.Closed("endpoint"))
	}
	region, err := e.adapter.Register(buffer, flags)
	if err == nil {
		e.regions = append(e.regions, region)
	}
	return region, err
}
