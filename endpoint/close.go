package endpoint

import (
	"context"
	"errors"
	"slices"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// OnClose adds a function that Close calls once the endpoint's requests and regions are gone.
// Several run in reverse order. If the endpoint is closed already, f is called at once.
//
// Use it in Prepare to free what Prepare has made: if the handshake fails, the SDK closes
// the endpoint, and the program never gets it. So f may run on any goroutine. It must not
// close the endpoint or its listener.
func (e *Endpoint) OnClose(f func()) {
	if e.isMissing() || f == nil {
		return
	}
	e.mu.Lock()
	closed := e.closed
	if !closed {
		e.onClose = append(e.onClose, f)
	}
	e.mu.Unlock()
	if closed {
		f()
	}
}

// Close disconnects, and closes everything that the endpoint has created. It returns in
// bounded time. Outstanding requests are canceled, so wait for them first.
//
// Sends and Writes that had succeeded are still delivered. Close fails if the peer does not
// confirm the disconnect. On iWARP, Sends and Writes succeed before the peer has them. So
// there Close also fails if an error has ended the connection. It cannot detect such an error
// on Soft-iWARP, nor a peer that exits right after reading the last message. If that message
// matters, have the peer answer it.
func (e *Endpoint) Close() (err error) {
	if !e.isMissing() {
		e.closing.Do(func() { err = e.close() })
	}
	return err
}

func (e *Endpoint) close() error {
	errs := []error{e.disconnect(), e.connector.Close(), e.pair.Close()}
	e.mu.Lock()
	for _, region := range e.regions {
		errs = append(errs, region.Close())
	}
	onClose := e.onClose
	e.regions, e.onClose, e.closed = nil, nil, true
	e.mu.Unlock()
	if e.ownsQueue {
		errs = append(errs, e.queue.Close())
	}
	for _, f := range slices.Backward(onClose) {
		f()
	}
	e.adapter.Release()
	return errors.Join(errs...)
}

// disconnect returns an error if the peer may lack what has succeeded.
func (e *Endpoint) disconnect() error {
	e.queue.GetResults(nil) // A software provider then sees a refusal or a reset that has arrived.
	err := e.connector.Disconnect(context.Background())
	if errors.Is(err, nd.ConnectionInvalid) || errors.Is(err, nd.InvalidHandle) {
		return nil // There was no connection, or the program has closed its connector.
	}
	cause := e.pair.Err()
	switch status := nd.StatusOf(cause); {
	case status != nd.Success && status != nd.ConnectionDisconnected && status != nd.Canceled && faultMayMeanLoss(e.adapter):
		return fault.In("Close", fault.About("the peer may lack the last Sends and Writes", cause))
	case errors.Is(err, nd.DeviceRemoved), errors.Is(err, nd.Canceled):
		return nil
	}
	return err
}

// faultMayMeanLoss reports whether a Send or Write may succeed before the peer has taken
// it. ND2 does not tell whether an adapter is iWARP. Soft-iWARP shows a refusal as a
// disconnect and some disconnects as faults, so its faults mean nothing.
func faultMayMeanLoss(a *listen.Adapter) bool {
	return a.Provider() == listen.IWARP || a.Provider() == listen.NDSPI || a.IsIWARPDevice() && !a.IsSoftIWARP()
}

// drop closes an endpoint that the program has not got, without waiting for the peer.
func (e *Endpoint) drop() {
	e.connector.Close()
	_ = e.Close() // Nobody is there to hear of a failure.
}

func (e *Endpoint) isClosed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.closed
}
