package faults

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

const someRounds = 16

func forever() bool { return true }

// visit is the whole life of a connection.
func visit(ctx context.Context, node *fixture.Node, server netip.AddrPort, style traffic.Style) error {
	conn, err := traffic.Dial(ctx, node.Adapter, server, style)
	if err != nil {
		return err
	}
	if err = conn.Drive(ctx, traffic.Times(someRounds)); err == nil {
		err = conn.Connector.Disconnect(ctx)
	}
	return errors.Join(err, conn.Close())
}

// wantVisitOver checks how serving a visit ended.
func wantVisitOver(t *testing.T, target fixture.Target, err error) {
	t.Helper()
	if target.Has(fixture.KnowsDisconnects) || nd.StatusOf(err) != nd.ConnectionAborted {
		fixture.Want(t, err, nd.ConnectionDisconnected)
	}
}

// A flow is the test's end of a connection with verified traffic.
type flow struct {
	*traffic.Conn
	t *testing.T
}

func newFlow(t *testing.T, conn *traffic.Conn, err error) flow {
	t.Helper()
	fixture.Must(t, err)
	t.Cleanup(func() { fixture.Must(t, conn.Close()) })
	return flow{conn, t}
}

func dialFlow(t *testing.T, node *fixture.Node, server netip.AddrPort, style traffic.Style) flow {
	t.Helper()
	conn, err := traffic.Dial(fixture.Context(t), node.Adapter, server, style)
	return newFlow(t, conn, err)
}

// bystander returns a connection of the node to a process that no fault touches.
func bystander(t *testing.T, node *fixture.Node) flow {
	t.Helper()
	f := dialFlow(t, node, startPuppet(t, node.Target).listen(orderServe), traffic.Style{})
	f.works()
	return f
}

func (f flow) works() {
	f.t.Helper()
	fixture.Must(f.t, f.Drive(fixture.Context(f.t), traffic.Times(someRounds)))
}

// run starts Drive or Serve, and returns once rounds are passing. Outcome waits for the end.
func (f flow) run(work func(context.Context) error) (outcome func() error) {
	f.t.Helper()
	outcome = fixture.Go(f.t, func() error { return work(f.t.Context()) })
	f.advances()
	return outcome
}

func (f flow) driveForEver(ctx context.Context) error { return f.Drive(ctx, forever) }

func (f flow) advances() {
	f.t.Helper()
	goal := f.Rounds.Load() + someRounds
	fixture.Eventually(f.t, func() error {
		fixture.Must(f.t, f.Pair.Err())
		if rounds := f.Rounds.Load(); rounds < goal {
			return fmt.Errorf("the traffic is stuck at round %d", rounds)
		}
		return nil
	})
}

// sleepers starts the waits that only the end of the connection can wake. Woken
// checks that it did, and that they were told the cause.
func (f flow) sleepers() (woken func()) {
	f.t.Helper()
	notify := fixture.Start(f.t, f.Connector.NotifyDisconnectAsync)
	spin := fixture.Go(f.t, func() error { return f.Pair.WaitByte(f.t.Context(), new(byte), 1) })
	return func() {
		f.t.Helper()
		notified, cause := fixture.Outcome(f.t, notify), f.Pair.Err()
		fixture.Want(f.t, spin(), nd.StatusOf(cause))
		if traffic.PeerLeft(cause) {
			cause = nil
		}
		fixture.Want(f.t, notified, nd.StatusOf(cause))
	}
}
