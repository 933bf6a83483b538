package provider

import (
	"cmp"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// A connector is IND2Connector. It holds no reference to its queue pair, whose
// Release ends the connection.
type connector struct {
	overlapped[*cm.Connector]
	limits *nd.AdapterInfo

	// The mutex of the object's calls guards these fields.
	pair    *queuePair // of the latest Connect or Accept that was not refused
	holding *queuePair // pair, once a NotifyDisconnect has held its results
}

func (c *connector) Close() error {
	err := c.overlapped.Close()
	c.holding.endHolds() // No call can start any more.
	return err
}

// startWith starts a call that connects q.
func (c *connector) startWith(q *queuePair, ov *windows.Overlapped, begin func(*nd.Overlapped) error) error {
	return c.start(ov, func(inner *nd.Overlapped) error {
		err := begin(inner)
		if nd.StatusOf(err) == nd.Pending {
			c.pair = q
		}
		return err
	})
}

func (c *connector) Bind(sockaddr uintptr, length uint32) error {
	local, err := sockaddrAt(sockaddr, length)
	if err != nil {
		return err
	}
	return c.inner.Bind(local)
}

func (c *connector) Connect(pair, sockaddr uintptr, length, inbound, outbound uint32, data uintptr, dataLength uint32, ov *windows.Overlapped) error {
	q, pairErr := objectAt[*queuePair](pair, nd.InvalidParameter1, "queue pair")
	remote, addressErr := sockaddrAt(sockaddr, length)
	private, dataErr := privateDataAt(data, dataLength, c.limits.MaxCallerData)
	if err := cmp.Or(pairErr, addressErr, dataErr); err != nil {
		return err
	}
	params := cm.Params{InboundReadLimit: int(inbound), OutboundReadLimit: int(outbound), PrivateData: private}
	return c.startWith(q, ov, func(inner *nd.Overlapped) error { return c.inner.ConnectAsync(q.inner, remote, params, inner) })
}

func (c *connector) CompleteConnect(ov *windows.Overlapped) error {
	return c.start(ov, c.inner.CompleteConnectAsync)
}

func (c *connector) Accept(pair uintptr, inbound, outbound uint32, data uintptr, dataLength uint32, ov *windows.Overlapped) error {
	q, pairErr := objectAt[*queuePair](pair, nd.InvalidParameter1, "queue pair")
	private, dataErr := privateDataAt(data, dataLength, c.limits.MaxCalleeData)
	if err := cmp.Or(pairErr, dataErr); err != nil {
		return err
	}
	params := cm.Params{InboundReadLimit: int(inbound), OutboundReadLimit: int(outbound), PrivateData: private}
	return c.startWith(q, ov, func(inner *nd.Overlapped) error { return c.inner.AcceptAsync(q.inner, params, inner) })
}

func (c *connector) Reject(data uintptr, length uint32) error {
	private, err := privateDataAt(data, length, c.limits.MaxCalleeData)
	if err != nil {
		return err
	}
	return c.inner.Reject(private)
}

// GetReadLimits takes null for a limit that is not wanted.
func (c *connector) GetReadLimits(inbound, outbound *uint32) error {
	in, out, err := c.inner.GetReadLimits()
	if err != nil {
		return err
	}
	if inbound != nil {
		*inbound = uint32(in)
	}
	if outbound != nil {
		*outbound = uint32(out)
	}
	return nil
}

// GetPrivateData copies as much as fits, even when that is BufferOverflow.
func (c *connector) GetPrivateData(buffer uintptr, size *uint32) error {
	data, err := c.inner.GetPrivateData()
	if err != nil {
		return err
	}
	return put(buffer, size, func(room []byte) int {
		copy(room, data)
		return len(data)
	})
}

func (c *connector) GetLocalAddress(sockaddr uintptr, size *uint32) error {
	return putSockaddr(sockaddr, size, c.inner.GetLocalAddress)
}

func (c *connector) GetPeerAddress(sockaddr uintptr, size *uint32) error {
	return putSockaddr(sockaddr, size, c.inner.GetPeerAddress)
}

func (c *connector) NotifyDisconnect(ov *windows.Overlapped) error {
	var held *queuePair
	begin := func(inner *nd.Overlapped) error {
		isLive := c.pair != nil && c.pair.inner.Err() == nil
		err := c.inner.NotifyDisconnectAsync(inner)
		if isLive && nd.StatusOf(err) == nd.Pending {
			held, c.holding = c.pair, c.pair
			held.addHold()
		}
		return err
	}
	_, err := c.add(ov, begin, func(status nd.Status) nd.Status {
		if held != nil && status != nd.Success {
			held.dropHold()
		}
		return status
	})
	return err
}

// Disconnect reports a peer that does not confirm as Timeout, which is no failure.
// MS-MPI takes any failure as fatal, although the connection is closed all the same.
// For that reason a peer that refuses the last requests, or resets, is Success.
func (c *connector) Disconnect(ov *windows.Overlapped) error {
	begin := func(inner *nd.Overlapped) error {
		err := c.inner.DisconnectAsync(inner)
		if nd.StatusOf(err) == nd.Pending {
			c.holding.endHolds()
		}
		return err
	}
	_, err := c.add(ov, begin, func(status nd.Status) nd.Status {
		switch status {
		case nd.IOTimeout:
			return nd.Timeout
		case nd.ConnectionAborted, nd.AccessViolation, nd.DataError, nd.NotSupported, nd.RemoteError:
			return nd.Success
		}
		return status
	})
	return err
}
