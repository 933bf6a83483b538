package endpoint

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// An Endpoint is one end of a connection. Its methods are safe for concurrent use.
type Endpoint struct {
	adapter   *sharedAdapter
	connector *cm.Connector
	pair      *qp.QueuePair
	queue     *cq.CompletionQueue
	ownsQueue bool
	peerData  []byte

	closing sync.Once
	mu      sync.Mutex // guards regions and closed
	regions []*mr.MemoryRegion
	closed  bool
}

// newEndpoint returns an endpoint that has only its connector. It takes over one
// use of the adapter, also if it fails.
func newEndpoint(shared *sharedAdapter) (*Endpoint, error) {
	connector, err := shared.CreateConnector()
	if err != nil {
		_ = shared.release() // The failure to create is the one to report.
		return nil, err
	}
	return &Endpoint{adapter: shared, connector: connector}, nil
}

func (e *Endpoint) createQueues(config qp.Config) error {
	info, err := e.adapter.Query()
	if err != nil {
		return err
	}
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

// Adapter returns the adapter. A listener and its endpoints share one.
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

// Register is the adapter's Register for memory that lasts as long as the
// connection: the endpoint keeps the region, and Close closes it.
func (e *Endpoint) Register(buffer []byte, flags nd.MRFlags) (*mr.MemoryRegion, error) {
	const op = "Register"
	if e.isMissing() {
		return nil, errMissing(op, "endpoint")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errClosed(op, "endpoint")
	}
	region, err := e.adapter.Register(buffer, flags)
	if err == nil {
		e.regions = append(e.regions, region)
	}
	return region, err
}

// Wait takes the next result from [Endpoint.CompletionQueue], as that queue's Wait
// does. If the request has failed, it returns the result together with an error that
// has the result's status, and wraps the reason why the connection ended.
func (e *Endpoint) Wait(ctx context.Context) (nd.Result, error) {
	if e.isMissing() {
		return nd.Result{}, errMissing("Wait", "endpoint")
	}
	var results [1]nd.Result
	if _, err := e.queue.Wait(ctx, results[:]); err != nil {
		return nd.Result{}, err
	}
	result := results[0]
	if result.Status == nd.Success {
		return result, nil
	}
	if cause := e.pair.Err(); cause != nil && e.ownsQueue { // On a shared queue the result may be another pair's.
		return result, &nd.Error{Op: result.RequestType.String(), Status: result.Status, Err: cause}
	}
	return result, result.Err()
}

// Close disconnects, and closes all that the endpoint has created, in bounded time.
// Sends and Writes that had succeeded are still delivered, and Close fails if the
// peer does not confirm that. Outstanding requests are canceled, so await them first.
func (e *Endpoint) Close() (err error) {
	if !e.isMissing() {
		e.closing.Do(func() { err = e.close() })
	}
	return err
}

func (e *Endpoint) close() error {
	var errs []error
	// Any other failure means that there is no connection to end.
	if err := e.connector.Disconnect(context.Background()); errors.Is(err, nd.IOTimeout) {
		errs = append(errs, err)
	}
	errs = append(errs, e.connector.Close(), e.pair.Close())
	e.mu.Lock()
	regions := e.regions
	e.regions, e.closed = nil, true
	e.mu.Unlock()
	for _, region := range regions {
		errs = append(errs, region.Close())
	}
	if e.ownsQueue {
		errs = append(errs, e.queue.Close())
	}
	return errors.Join(append(errs, e.adapter.release())...)
}
