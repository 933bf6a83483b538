package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
	"github.com/netdirect-go/netdirect/srq"
)

const (
	// The queues are made for maxSessions, since some cards cannot grow them.
	// Further senders wait their turn.
	maxSessions = 32
	sharedDepth = maxSessions * credits
)

// A receiver serves senders, and holds what their sessions share.
type receiver struct {
	loop
	adapter  *adapter.Adapter
	queue    *cq.CompletionQueue
	shared   *srq.SharedReceiveQueue // nil if the adapter has none, and then so is inbox
	inbox    *inbox
	listener *cm.Listener
	folder   folder

	sessions map[*session]struct{}
	awaiting bool // a GetConnectionRequest is under way

	count, finished, failed int // transfers; a count of 0 has no end
}

func receive(ctx context.Context, o options, drafts *draftSet) error {
	a, err := adapter.Open(o.address.Addr(), adapter.WithProvider(o.provider))
	if err != nil {
		return err
	}
	defer a.Close() // and with it all that it created
	info, err := a.Query()
	if err != nil {
		return err
	}
	return serve(ctx, a, info, o, drafts)
}

func serve(ctx context.Context, a *adapter.Adapter, info nd.AdapterInfo, o options, drafts *draftSet) error {
	root, err := os.OpenRoot(o.folder)
	if err != nil {
		return err
	}
	defer root.Close()
	defer drafts.stop()
	removeAbandoned(root)
	r := &receiver{adapter: a, folder: folder{root, o.overwrite, drafts}, sessions: map[*session]struct{}{}, count: o.count}
	if err := r.createQueues(info); err != nil {
		return err
	}
	if err := r.listen(o.address); err != nil {
		return err
	}
	r.watch(r.queue, r.complete)
	r.awaitSender()
	return r.run(ctx)
}

func (r *receiver) createQueues(info nd.AdapterInfo) (err error) {
	if r.queue, err = r.adapter.CreateCompletionQueue(cq.Config{Depth: sharedDepth + maxSessions*initiatorDepth}); err != nil {
		return err
	}
	if info.MaxSharedReceiveQueueDepth < sharedDepth {
		return nil // each session has its own receive queue
	}
	if r.shared, err = r.adapter.CreateSharedReceiveQueue(srq.Config{Depth: sharedDepth}); err != nil {
		return err
	}
	r.inbox, err = newInbox(r.adapter, r.shared, sharedDepth)
	return err
}

func (r *receiver) listen(address netip.AddrPort) (err error) {
	if r.listener, err = r.adapter.CreateListener(); err != nil {
		return err
	}
	if err := r.listener.Bind(address); err != nil {
		return err
	}
	if err := r.listener.Listen(0); err != nil {
		return err
	}
	if address, err = r.listener.GetLocalAddress(); err == nil {
		fmt.Printf("Listening on %v with provider %s\n", address, r.adapter.Provider())
	}
	return err
}

// awaitSender asks for the next request, if there is room for its session.
func (r *receiver) awaitSender() {
	if r.awaiting || len(r.sessions) == maxSessions || r.count > 0 && r.finished+len(r.sessions) == r.count {
		return
	}
	connector, err := r.adapter.CreateConnector()
	if err != nil {
		r.stop(err)
		return
	}
	r.awaiting = true
	r.start(func(ov *nd.Overlapped) error { return r.listener.GetConnectionRequestAsync(connector, ov) }, func(err error) {
		if r.awaiting = false; err != nil {
			r.stop(err)
			return
		}
		if err := r.admit(connector); err != nil {
			fmt.Fprintln(os.Stderr, "ndcopy: refused a client:", err)
			reason := err.Error()
			const maxCalleeData = 148                                              // that every transport carries
			_ = connector.Reject([]byte(reason[:min(len(reason), maxCalleeData)])) // fails only if the client has left
			connector.Close()
		}
		r.awaitSender()
	})
}

func (r *receiver) admit(connector *cm.Connector) error {
	data, err := connector.GetPrivateData()
	if err != nil {
		return err
	}
	if _, err := greeting.Cut(data, ourGreeting, greeting.Client); err != nil {
		return err
	}
	s, err := newSession(r, connector)
	if err == nil {
		r.sessions[s] = struct{}{}
		s.accept()
	}
	return err
}

// complete passes a result to its session. The contexts are valid after a failure too.
func (r *receiver) complete(result nd.Result) { result.QueuePairContext.(*session).complete(result) }

// retire removes a finished session, which makes room for another sender.
func (r *receiver) retire(s *session) {
	delete(r.sessions, s)
	if r.finished++; s.failure != nil {
		r.failed++
	}
	switch {
	case r.finished != r.count:
		r.awaitSender()
	case r.failed > 0:
		r.stop(cli.Errorf(nd.Unsuccessful, "%d of %d transfers failed", r.failed, r.count))
	default:
		r.stop(nil)
	}
}
