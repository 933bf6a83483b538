package main

import (
	"context"
	"fmt"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// An endpointMessenger has a completion queue of its own, and calls Wait on that.
type endpointMessenger struct {
	*endpoint.Endpoint
	message []byte
	token   nd.LocalToken
}

// newEndpointMessenger keeps a Receive posted, for the buffer that its Sends use too. That is
// safe because the two ends take turns.
func newEndpointMessenger(connect func(endpoint.Config) (*endpoint.Endpoint, error)) (messenger, error) {
	messengers := map[*endpoint.Endpoint]*endpointMessenger{}
	e, err := connect(endpoint.Config{
		QueuePair: qp.Config{ReceiveQueueDepth: 2, InitiatorQueueDepth: 2},
		Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
			m := &endpointMessenger{Endpoint: e, message: make([]byte, largestCall)}
			region, err := e.Register(m.message, nd.MRAllowLocalWrite)
			if err != nil {
				return nil, err
			}
			m.token, messengers[e] = region.GetLocalToken(), m
			return nil, m.postReceive()
		},
	})
	return messengers[e], err
}

func (m *endpointMessenger) buffer() []byte { return m.message }

func (m *endpointMessenger) postReceive() error {
	return m.QueuePair().Receive(nil, []nd.SGE{{Buffer: m.message, MemoryRegionToken: m.token}})
}

func (m *endpointMessenger) send(size int) error {
	return m.QueuePair().Send(nil, []nd.SGE{{Buffer: m.message[:size], MemoryRegionToken: m.token}}, 0)
}

func (m *endpointMessenger) receive() (int, error) {
	for {
		result, err := m.Wait(context.Background())
		if err != nil {
			return 0, err
		}
		if result.RequestType == nd.RequestTypeReceive {
			return result.BytesTransferred, m.postReceive()
		}
	}
}

func serveEndpoints() error {
	listener, err := endpoint.Listen(*host+":0", adapter.WithProvider(provider()))
	if err != nil {
		return err
	}
	defer listener.Close()
	fmt.Println(listener.Addr())
	return serveCalls(func() (messenger, error) {
		return newEndpointMessenger(func(c endpoint.Config) (*endpoint.Endpoint, error) { return listener.Accept(context.Background(), c) })
	})
}

func callEndpoints(address string) (figures, error) {
	options := []adapter.Option{adapter.WithProvider(provider())}
	return makeCalls(func() (messenger, error) {
		return newEndpointMessenger(func(c endpoint.Config) (*endpoint.Endpoint, error) {
			return endpoint.Dial(context.Background(), address, c, options...)
		})
	})
}
