//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/transfer"
)

// The raw requests are tuned as ndrping's are: both ends poll, and the requests go in chains
// of which only the last has a result.
const (
	chainRequests, chainBytes = 64, 256 << 10
	chainsUnderWay            = 4
)

var rawConfig = endpoint.Config{
	QueuePair: qp.Config{InitiatorQueueDepth: chainsUnderWay*chainRequests + 1},
	Params:    cm.Params{InboundReadLimit: 128, OutboundReadLimit: 128},
}

func serveRaw(ctx context.Context, pool []byte) error {
	listener, err := endpoint.Listen(*serverAddress, options()...)
	if err != nil {
		return err
	}
	defer listener.Close()
	config := rawConfig
	config.Prepare = func(e *endpoint.Endpoint) ([]byte, error) {
		region, err := e.Register(pool, nd.MRAllowRemoteRead|nd.MRAllowRemoteWrite)
		if err != nil {
			return nil, err
		}
		if err := e.QueuePair().Receive(nil, nil); err != nil { // which the client's Close cancels
			return nil, err
		}
		return region.Remote(pool).MarshalBinary()
	}
	e, err := listener.Accept(ctx, config)
	if err != nil {
		return err
	}
	_, err = takeResults(ctx, e.CompletionQueue(), make([]nd.Result, 1))
	return errors.Join(err, e.Close())
}

func takeResults(ctx context.Context, queue *cq.CompletionQueue, results []nd.Result) (count int, _ error) {
	if *usesWait {
		return queue.Wait(ctx, results)
	}
	for count == 0 {
		count = queue.GetResults(results)
	}
	return count, nil
}

type rawClient struct {
	*endpoint.Endpoint
	region   *mr.MemoryRegion
	remote   nd.RemoteBuffer
	underWay int
	results  [chainsUnderWay]nd.Result
}

func measureRaw(ctx context.Context, pool []byte) (_ figures, err error) {
	var c rawClient
	if c.Endpoint, err = endpoint.Dial(ctx, *clientAddress, rawConfig, options()...); err != nil {
		return nil, err
	}
	defer c.Close()
	if c.region, err = c.Register(pool, nd.MRRDMAReadSink); err != nil {
		return nil, err
	}
	if err := c.remote.UnmarshalBinary(c.PeerData()); err != nil {
		return nil, err
	}
	if *usesWait {
		time.Sleep(*duration / 10) // so that the server sleeps, as one does that has had other things to do
	}
	return timeBlocks(pool, c.move)
}

func (c *rawClient) move(blocks []transfer.Block) (err error) {
	pair := c.QueuePair()
	for i, requests, bytes := 0, 0, 0; i < len(blocks) && err == nil; i++ {
		b, flags := &blocks[i], nd.OpSilentSuccess|nd.OpDefer
		if requests, bytes = requests+1, bytes+len(b.Buffer); requests == chainRequests || bytes >= chainBytes || i == len(blocks)-1 {
			flags, requests, bytes = 0, 0, 0
			c.underWay++
		}
		if sge := []nd.SGE{c.region.SGE(b.Buffer)}; *isWrite {
			err = pair.Write(nil, sge, c.remote.Address+uint64(b.Offset), c.remote.Token, flags)
		} else {
			err = pair.Read(nil, sge, c.remote.Address+uint64(b.Offset), c.remote.Token, flags)
		}
		if err == nil && c.underWay == chainsUnderWay {
			err = c.pollUntil(chainsUnderWay - 1)
		}
	}
	if err != nil {
		return err
	}
	return c.pollUntil(0)
}

func (c *rawClient) pollUntil(underWay int) error {
	for queue := c.CompletionQueue(); c.underWay > underWay; {
		count, err := takeResults(context.Background(), queue, c.results[:])
		if err != nil {
			return err
		}
		for _, result := range c.results[:count] {
			if c.underWay--; result.Status != nd.Success {
				return c.QueuePair().Err()
			}
		}
	}
	return nil
}
