package connect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// checkTerms returns terms within the adapter's limits, with a copy of the data.
func (c *Connector) checkTerms(pair *queue.Pair, terms wv.Terms, dataLimitName string, dataLimit int) (wv.Terms, error) {
	switch {
	case pair == nil || pair.Adapter() != c.adapter:
		return terms, fault.Foreign(nd.InvalidParameter1, "the queue pair")
	case terms.Inbound < 0 || terms.Outbound < 0:
		return terms, fault.New(nd.InvalidParameter,
			"the read limits are %d inbound and %d outbound, and neither may be below 0", terms.Inbound, terms.Outbound)
	}
	tuning, err := c.adapter.Tune(terms.Tuning)
	if err = cmp.Or(c.checkRate(terms.Rate), err); err != nil {
		return terms, err
	}
	terms.Tuning = tuning
	terms.Inbound = min(terms.Inbound, c.adapter.Info.MaxInboundReadLimit)
	terms.Outbound = min(terms.Outbound, c.adapter.Info.MaxOutboundReadLimit)
	terms.PrivateData = slices.Clone(terms.PrivateData)
	return terms, checkData(terms.PrivateData, dataLimitName, dataLimit)
}

func (c *Connector) checkRate(rate nd.Rate) error {
	if rate == nd.RatePort {
		return nil
	}
	if _, known := rate.Gbps(); !known {
		return fault.New(nd.InvalidParameter, "the rate is %v; use a constant such as nd.Rate10, or nd.RateFromGbps", rate)
	}
	if err := c.adapter.Device.CanCapRate(); err != nil {
		return fault.About(fmt.Sprintf("provider %s cannot cap the rate at %v", c.adapter.Provider, rate), err)
	}
	return nil
}

func checkData(data []byte, limitName string, limit int) error {
	if len(data) > limit {
		return fault.New(nd.InvalidBufferSize,
			"%d bytes of private data are more than the adapter's %s of %d", len(data), limitName, limit)
	}
	return nil
}

// Accept starts to answer the request that the connector holds.
func (c *Connector) Accept(pair *queue.Pair, terms wv.Terms, ov *nd.Overlapped) error {
	return c.start("Accept", ov, func() (err error) {
		if c.expect(nd.ConnectionInvalid, establishing, established) == nil {
			return fault.New(nd.ConnectionActive, "the connector has a connection already")
		}
		if err = c.expect(nd.ConnectionInvalid, requested); err != nil {
			return err
		}
		if terms, err = c.checkTerms(pair, terms, "MaxCalleeData", c.adapter.Info.MaxCalleeData); err != nil {
			return err
		}
		devicePair, err := c.claim(pair)
		if err != nil {
			return err
		}
		terms.Inbound, terms.Outbound = min(terms.Inbound, c.peer.inbound), min(terms.Outbound, c.peer.outbound)
		passive := c.passive
		if err := passive.Prepare(devicePair, terms); err != nil {
			pair.Unclaim()
			return fault.About("peer "+c.peer.remote.String(), err)
		}
		c.update(func() { c.pair, c.peer.inbound, c.peer.outbound = pair, terms.Inbound, terms.Outbound })
		c.establish("Accept", ov, func(ctx context.Context) error {
			rejectData, err := passive.Accept(ctx, devicePair, terms)
			if err != nil {
				c.update(func() { c.recordData(rejectData) })
			}
			return err
		})
		return nil
	})
}

// establish runs the last step of the handshake, after which the pair is connected or has ended.
func (c *Connector) establish(op string, ov *nd.Overlapped, step func(context.Context) error) {
	c.update(func() { c.state = establishing })
	pair, agreed := c.pair, *c.peer
	pair.SetConnection(agreed.local, agreed.remote, agreed.inbound)
	pair.BeginEstablishing(c.peer.outbound)
	c.goTask(op, ov, func(ctx context.Context) error {
		if err := c.attempt(ctx, step); err != nil {
			err = fault.In(op, fault.About("peer "+agreed.remote.String(), err))
			c.logFailure(agreed.remote, err)
			c.update(func() { c.state = spent })
			_ = c.endConnection(err) // The failure to connect is the one to report.
			return err
		}
		c.logEstablished(agreed)
		pair.Establish()
		c.update(func() { c.state = established })
		return nil
	})
}

// Reject refuses the peer's request or answer.
func (c *Connector) Reject(privateData []byte) error {
	defer c.adapter.LogQueue.Flush()
	c.starting.Lock()
	defer c.starting.Unlock()
	if err := c.expect(nd.ConnectionInvalid, requested, answered); err != nil {
		return err
	}
	if err := checkData(privateData, "MaxCalleeData", c.adapter.Info.MaxCalleeData); err != nil {
		return err
	}
	var connection wv.Connection
	c.update(func() { c.state, connection = spent, c.connection() })
	c.adapter.Log.Info("connection rejected", "peer", c.peer.remote)
	err := connection.Reject(privateData)
	closeErr := c.endConnection(fault.New(nd.ConnectionAborted, "this side rejected the connection"))
	return cmp.Or(err, closeErr)
}
