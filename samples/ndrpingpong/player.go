package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/pattern"
	"github.com/netdirect-go/netdirect/samples/internal/session"
	"github.com/netdirect-go/netdirect/samples/internal/transfer"
)

// batch is the number of Writes that share one result.
const batch = 16

// A player Writes from the same memory that its peer Writes to. That is safe
// because the ends take turns: an answer proves that the Write before it has
// been read. The memory ends with the peer's grant and its own.
type player struct {
	*transfer.Link
	memory   session.Memory
	peer     session.Grant
	watchdog watchdog

	sges     []nd.SGE
	flags    nd.OpFlags
	body     []byte // the message but for its last byte
	last     *byte
	written  uint64 // Writes so far
	messages uint64 // in both directions so far, with --verify
}

func newPlayer(link *transfer.Link) (*player, error) {
	if link.Info.AdapterFlags&nd.AdapterInOrderDMA == 0 && !link.Force {
		return nil, cli.Errorf(nd.NotSupported,
			"the adapter does not promise in-order DMA, so a Write's last byte may not land last; use --force, or ND_IN_ORDER_DMA=1 if its maker promises that")
	}
	size := link.LargestSize
	if link.Foreign {
		size = max(size, transfer.MaxDefaultSize)
	}
	memory, err := link.Register(size+session.HeaderSize+2*session.GrantSize, nd.MRAllowLocalWrite)
	return &player{Link: link, memory: memory}, err
}

func (p *player) Terms() session.Terms {
	return session.Terms{Receives: 2, Requests: 4 * batch, PostReceives: func() error {
		if err := p.QP.Receive(nil, p.mailbox(inbound)); err != nil {
			return err
		}
		return p.QP.Receive(nil, nil) // for a client's goodbye
	}}
}

const (
	outbound = iota + 1
	inbound
)

// mailbox describes the place of the inbound or the outbound grant.
func (p *player) mailbox(which int) []nd.SGE {
	return p.memory.SGEs(len(p.memory.Bytes)-which*session.GrantSize, session.GrantSize, 1)
}

func (p *player) sendGrant() error {
	grant, err := p.Bind(p.memory, nd.OpAllowWrite)
	if err != nil {
		return err
	}
	message := p.mailbox(outbound)
	grant.Put(message[0].Buffer)
	return p.QP.Send(nil, message, nd.OpSilentSuccess)
}

func (p *player) receiveGrant(ctx context.Context) error {
	result, err := p.Await(ctx, nd.RequestTypeReceive)
	if err != nil {
		return err
	}
	p.peer, err = session.ParseGrant(p.mailbox(inbound)[0].Buffer[:result.BytesTransferred])
	return err
}

// begin prepares a round, and returns the last bytes of its messages.
func (p *player) begin(round transfer.Round) (ping, pong byte) {
	p.sges, p.flags = p.memory.SGEs(0, round.Size, p.SGEs), p.Inline(round.Size)
	p.body, p.last = p.memory.Bytes[:round.Size-1], &p.memory.Bytes[round.Size-1]
	if round.Warmup {
		return 'A', 'B'
	}
	return 'X', 'Y'
}

func (p *player) compose(last byte) {
	if p.Verify {
		p.messages++
		pattern.Fill(p.body, p.messages)
	}
	*p.last = last
}

func (p *player) write(ctx context.Context, last byte) error {
	p.compose(last)
	flags := p.flags
	if p.written++; p.written%batch != 0 {
		flags |= nd.OpSilentSuccess
	}
	if err := p.QP.Write(nil, p.sges, p.peer.Address, p.peer.Token, flags); err != nil {
		return err
	}
	p.watchdog.feed()
	// The result of a batch is collected half a batch later, when it costs no wait.
	if p.written%batch == batch/2 && p.written > batch {
		_, err := p.Await(ctx, nd.RequestTypeWrite)
		return err
	}
	return nil
}

// writeLast Writes the server's last message, and returns as soon as the server may
// leave. It must not wait for the client's goodbye: Microsoft's client fails unless
// that Send is canceled.
func (p *player) writeLast(ctx context.Context, last byte) error {
	p.compose(last)
	if err := p.QP.Write(p, p.sges, p.peer.Address, p.peer.Token, p.flags); err != nil {
		return err
	}
	for {
		results, err := p.Wait(ctx)
		if err != nil || slices.ContainsFunc(results, func(result nd.Result) bool {
			return result.RequestContext == p || result.RequestType == nd.RequestTypeReceive
		}) {
			return err
		}
	}
}

func (p *player) await(ctx context.Context, last byte) error {
	if err := p.QP.WaitByte(ctx, p.last, last); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("%w: %w", session.ErrEnded, err)
	}
	if !p.Verify {
		return nil
	}
	p.messages++
	err := pattern.Check(p.body, p.messages)
	if err != nil && p.Info.AdapterFlags&nd.AdapterInOrderDMA == 0 {
		time.Sleep(time.Second) // the rest of the message may still be landing
		return pattern.Check(p.body, p.messages)
	}
	return err
}
