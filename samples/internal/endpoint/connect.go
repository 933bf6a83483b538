package endpoint

import (
	"context"
	"time"

	"github.com/netdirect-go/netdirect/cm"
)

const (
	connectTimeout    = 15 * time.Second
	disconnectTimeout = 2 * time.Second
)

// Accept waits for one client and connects to it. The connection lasts until
// ctx ends, at most.
func (e *Endpoint) Accept(ctx context.Context, params cm.Params) error {
	listener, err := e.Adapter.CreateListener()
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := listener.Bind(e.config.Address); err != nil {
		return err
	}
	if err := listener.Listen(0); err != nil {
		return err
	}
	address, err := listener.GetLocalAddress()
	if err != nil {
		return err
	}
	e.config.Listening(address, e.Adapter.Provider())

	if err := e.createConnector(); err != nil {
		return err
	}
	if err := listener.GetConnectionRequest(ctx, e.Connector); err != nil {
		return err
	}
	params.Rate = e.config.Rate
	if err := e.Connector.Accept(ctx, e.QP, params); err != nil {
		return err
	}
	context.AfterFunc(ctx, e.disconnect)
	return nil
}

// Connect connects to the server and returns its private data. The connection
// lasts until ctx ends, at most.
func (e *Endpoint) Connect(ctx context.Context, params cm.Params) ([]byte, error) {
	if err := e.createConnector(); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	params.Rate = e.config.Rate
	if err := e.Connector.Connect(limited, e.QP, e.config.Address, params); err != nil {
		return nil, err
	}
	data, err := e.Connector.GetPrivateData()
	if err != nil {
		return nil, err
	}
	if err := e.Connector.CompleteConnect(limited); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, e.disconnect)
	return data, nil
}

func (e *Endpoint) createConnector() error {
	connector, err := e.Adapter.CreateConnector()
	if err != nil {
		return err
	}
	e.Connector = connector
	e.onClose(connector.Close)
	return nil
}

// disconnect cancels all requests at both ends. That ends their polling loops,
// which therefore need not watch a context.
func (e *Endpoint) disconnect() {
	ctx, cancel := context.WithTimeout(context.Background(), disconnectTimeout)
	defer cancel()
	_ = e.Connector.Disconnect(ctx) // fails only if there is no connection left to end
}
