package faults

import (
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

// wantPeerGone allows for what the transports can tell. A dead process's socket
// closes as a live one's does, and a RoCE device may run out of retries, or find
// the memory gone, before the kernel has disconnected for the process.
func wantPeerGone(t *testing.T, target fixture.Target, cause error) {
	t.Helper()
	statuses := []nd.Status{nd.ConnectionAborted, nd.ConnectionDisconnected}
	if target.Transport == fixture.RoCE {
		statuses = append(statuses, nd.IOTimeout, nd.AccessViolation, nd.DataError)
	}
	fixture.WantOneOf(t, cause, statuses...)
}

func TestServerKilledInMidTransfer(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		node, victim := open(t, target), startPuppet(t, target)
		other, address := bystander(t, node), victim.listen(orderServe)
		var checks []func()
		for style := range 4 {
			f := dialFlow(t, node, address, traffic.StyleOf(style))
			woken, outcome := f.sleepers(), f.run(f.driveForEver)
			checks = append(checks, func() { wantPeerGone(t, target, outcome()) }, woken)
		}
		idle := dialFlow(t, node, address, traffic.Style{})
		idle.works()
		checks = append(checks, idle.sleepers(), other.works)
		victim.kill()
		for _, check := range checks {
			check()
		}
		fixture.Want(t, visit(fixture.Context(t), node, address, traffic.Style{}), nd.ConnectionRefused)
	})
}

func TestClientKilledInMidTransfer(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		node, victim := open(t, target), startPuppet(t, target)
		other, listener := bystander(t, node), node.Listen(0)
		victim.tell(orderDrive, listener.Address)
		conn, err := traffic.Accept(fixture.Context(t), node.Adapter, listener.Listener, traffic.Style{Alloc: true, Sleep: true})
		f := newFlow(t, conn, err)
		woken, outcome := f.sleepers(), f.run(f.Serve)
		victim.kill()
		wantPeerGone(t, target, outcome())
		woken()
		other.works()
		stillServes(t, node, listener)
	})
}

func stillServes(t *testing.T, node *fixture.Node, listener fixture.Listener) {
	t.Helper()
	ctx := fixture.Context(t)
	visited := fixture.Go(t, func() error { return visit(ctx, node, listener.Address, traffic.Style{}) })
	conn, err := traffic.Accept(ctx, node.Adapter, listener.Listener, traffic.Style{})
	wantVisitOver(t, node.Target, newFlow(t, conn, err).Serve(ctx))
	fixture.Must(t, visited())
}

func TestServerKilledInMidHandshake(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		node, victim := open(t, target), startPuppet(t, target)
		other, end := bystander(t, node), node.NewEnd(qp.Config{})
		connect := end.StartConnect(fixture.Listener{Address: victim.listen(orderSitOnCall)}, fixture.Reads)
		victim.hear()
		victim.kill()
		fixture.Want(t, fixture.Outcome(t, connect), nd.ConnectionRefused)
		other.works()

		server := node.NewEnd(qp.Config{})
		fixture.Join(end, server) // the queue pair and the connector are as good as new
		fixture.Ping(end, server)
	})
}

func TestClientKilledInMidHandshake(t *testing.T) {
	eachProviderAtOnce(t, func(t *testing.T, target fixture.Target) {
		node := open(t, target)
		other, listener := bystander(t, node), node.Listen(0)
		for _, answered := range []bool{false, true} {
			victim, end := startPuppet(t, target), node.NewEnd(qp.Config{})
			fixture.Must(t, end.Receive("in", nil))
			victim.tell(orderHalfCall, listener.Address)
			fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
			if !answered {
				victim.kill()
			}
			accept := end.StartAccept(fixture.Reads)
			if answered {
				victim.hear()
				victim.kill()
			}
			if err := fixture.Outcome(t, accept); err != nil || target.Has(fixture.AcceptAwaitsComplete) {
				fixture.Want(t, err, nd.ConnectionAborted)
			} else {
				wantPeerGone(t, target, end.AwaitEnd())
			}
			end.Expect(fixture.Failed(nd.RequestTypeReceive, "in", nd.Canceled))
			other.works()
		}
		stillServes(t, node, listener)
	})
}
