package main

import (
	"context"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// wordOffset places the word of the atomics behind the grant, so that it starts as 0.
const wordOffset = session.GrantSize

// A target lends its memory to the initiator, and waits.
type target struct {
	*transfer.Link
	memory session.Memory
}

func newTarget(link *transfer.Link) (transfer.Responder, error) {
	if err := checkAtomics(link); err != nil {
		return nil, err
	}
	size, rights := bufferSize(link), nd.MRAllowLocalWrite
	if link.Operation == transfer.FetchAndAdd {
		size, rights = wordOffset+transfer.WordSize, rights|nd.MRAllowRemoteAtomic
	}
	memory, err := link.Register(size, rights)
	return &target{link, memory}, err
}

func (t *target) Terms() session.Terms {
	return session.Terms{
		Receives:     1,
		Requests:     2,
		Params:       cm.Params{InboundReadLimit: t.Info.MaxInboundReadLimit},
		PostReceives: func() error { return t.QP.Receive(nil, nil) }, // for the client's goodbye
	}
}

func (t *target) Serve(ctx context.Context) error {
	t.WarnIfUnchecked()
	grant, err := t.grant()
	if err != nil {
		return err
	}
	grant.ReadLimit = t.Info.MaxInboundReadLimit
	grant.Put(t.memory.Bytes)
	if err := t.QP.Send(nil, t.memory.SGEs(0, firstMessageSize(t.Link), 1), 0); err != nil {
		return err
	}
	_, err = t.Await(ctx, nd.RequestTypeReceive)
	return err
}

func (t *target) grant() (session.Grant, error) {
	if t.Operation == transfer.FetchAndAdd {
		return t.memory.Grant(wordOffset), nil
	}
	return t.Bind(t.memory, nd.OpAllowRead|nd.OpAllowWrite)
}
