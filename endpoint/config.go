package endpoint

import (
	"cmp"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/qp"
)

const (
	defaultDepth     = 64
	defaultReadLimit = 16
)

// Config describes one end of a connection. The zero value is ready to use.
type Config struct {
	// QueuePair is as for the adapter's CreateQueuePair, but needs no completion
	// queues. A nil InitiatorCQ means a new one, so deep that it cannot overrun, and a
	// nil ReceiveCQ means the InitiatorCQ. Queues that are given stay the program's to close.
	QueuePair qp.Config

	// Params are as for a connector, but a read limit of zero means 16, or what the
	// adapter and the peer allow. A negative one allows no Reads.
	Params cm.Params

	// Prepare, if not nil, is called before the peer can send. It may register memory
	// and post Receives, but no other requests yet. In Accept, PeerData and the
	// connector tell who the client is.
	//
	// Private data that it returns takes the place of that in Params. If it fails, Dial
	// or Accept closes the endpoint and returns the error, and a client is rejected
	// with the data returned.
	//
	// One Accept may call it for several clients; see [Listener.Accept].
	Prepare func(*Endpoint) (privateData []byte, err error)
}

// prepare calls Prepare, and returns the terms to connect on. After a failure they
// have only the data for a Reject.
func (c *Config) prepare(e *Endpoint) (cm.Params, error) {
	params := c.Params
	params.InboundReadLimit = max(cmp.Or(params.InboundReadLimit, defaultReadLimit), 0)
	params.OutboundReadLimit = max(cmp.Or(params.OutboundReadLimit, defaultReadLimit), 0)
	if c.Prepare == nil {
		return params, nil
	}
	data, err := c.Prepare(e)
	if data != nil || err != nil {
		params.PrivateData = data
	}
	return params, err
}
