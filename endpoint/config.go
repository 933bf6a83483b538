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
	// QueuePair configures the queue pair, as for the adapter's CreateQueuePair. If
	// InitiatorCQ is nil, the endpoint creates one that is deep enough never to overrun. If
	// ReceiveCQ is nil, Receives report to the InitiatorCQ. The program must close any
	// completion queue that it passes here.
	QueuePair qp.Config

	// Params are the connector's settings. Here a read limit of zero means 16, or less if the
	// adapter or the peer allows less. A negative limit allows no Reads.
	Params cm.Params

	// Prepare, if not nil, is called before the peer can send. It may register memory and post
	// Receives, but no other requests. On a server, it can learn about the client from
	// PeerData and Connector.
	//
	// If Prepare returns private data, that replaces Params.PrivateData. If it returns an
	// error, Dial or Accept closes the endpoint and returns that error. Accept also rejects
	// the client, and sends it the returned data.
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
