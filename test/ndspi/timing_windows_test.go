package ndspi

import (
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// certainCalls finish without a cancel in these tests. Each has the place of its OVERLAPPED.
var certainCalls = map[method]int{
	{regions, ndabi.RegionRegister}:              4,
	{regions, ndabi.RegionDeregister}:            1,
	{connectors, ndabi.ConnectorConnect}:         8,
	{connectors, ndabi.ConnectorAccept}:          6,
	{connectors, ndabi.ConnectorCompleteConnect}: 1,
}

// atOnce has a call return its outcome, and leave the OVERLAPPED and the completion port alone.
func (v *vendor) atOnce(overlapped int) hook {
	return func(a arguments, next handler) nd.Status {
		event, err := windows.CreateEvent(nil, 1, 0, nil)
		if err != nil {
			v.t.Error(err)
			return nd.InsufficientResources
		}
		defer windows.Close(event)
		const noPacket = 1
		own := &windows.Overlapped{HEvent: event | noPacket}
		var pins runtime.Pinner
		defer pins.Unpin()
		pins.Pin(own)
		a[overlapped] = uintptr(unsafe.Pointer(own))
		if status := next(a); status != nd.Pending {
			return status
		}
		return invoke(ndabi.GetOverlappedResult, arguments{a[0], a[overlapped], 1})
	}
}

// atOnceWithPacket has a call return its outcome, and queue a packet all the same.
func atOnceWithPacket(overlapped int) hook {
	return func(a arguments, next handler) nd.Status {
		if status := next(a); status != nd.Pending {
			return status
		}
		return invoke(ndabi.GetOverlappedResult, arguments{a[0], a[overlapped], 1})
	}
}

// late has a call go pending, and read its arguments only after wait has returned.
func (v *vendor) late(overlapped int, wait func()) hook {
	return func(a arguments, next handler) nd.Status {
		at[windows.Overlapped](a[overlapped]).Internal = uintptr(nd.Pending)
		go func() {
			wait()
			if status := next(a); status != nd.Pending {
				v.t.Errorf("the DLL answers a late call with %v", status)
			}
		}()
		return nd.Pending
	}
}

func TestCallsMayFinishAtOnceOrLater(t *testing.T) {
	for name, timing := range map[string]func(v *vendor, overlapped int) hook{
		"at once":              (*vendor).atOnce,
		"at once, with packet": func(_ *vendor, overlapped int) hook { return atOnceWithPacket(overlapped) },
		"after a collection":   func(v *vendor, overlapped int) hook { return v.late(overlapped, runtime.GC) },
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			for m, overlapped := range certainCalls {
				v.hook(m.class, timing(v, overlapped), m.index)
			}
			if name != "after a collection" { // Close may cancel it, which a late call would miss.
				v.hook(connectors, timing(v, 1), ndabi.ConnectorDisconnect)
			}
			useEveryRequest(t, v.target)
		})
	}
}

func TestARefusalMayComeAtOnce(t *testing.T) {
	v := newVendor(t)
	v.hook(connectors, v.atOnce(8), ndabi.ConnectorConnect)
	client, server := fixture.Ends(t, v.target, qp.Config{})
	connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
	must(t, server.Connector.Reject([]byte("no")))
	want(t, fixture.Outcome(t, connect), nd.ConnectionRefused)
	data, err := client.Connector.GetPrivateData()
	must(t, err)
	fixture.Equal(t, "the data of the Reject", string(data), "no")
}

func TestARequestMayComeAtOnce(t *testing.T) {
	v := newVendor(t)
	var first sync.Once
	v.hook(listeners, func(a arguments, next handler) nd.Status {
		h := func(a arguments, next handler) nd.Status { return next(a) }
		first.Do(func() { h = v.atOnce(2) })
		return h(a, next)
	}, ndabi.ListenerGetConnectionRequest)
	fixture.Ping(fixture.Pair(t, v.target, qp.Config{}))
}

func TestNotifyMayFinishAtOnce(t *testing.T) {
	v := newVendor(t)
	client, server := fixture.Pair(t, v.target, qp.Config{})
	must(t, server.Receive("in", nil))
	called := make(chan struct{}, 1)
	v.hook(cqs, func(a arguments, next handler) nd.Status {
		if nd.NotifyType(a[1]) != nd.NotifyAny {
			return next(a)
		}
		called <- struct{}{}
		return v.atOnce(2)(a, next)
	}, ndabi.CQNotify)
	notify := fixture.Start(t, func(ov *nd.Overlapped) error { return server.ReceiveCQ.NotifyAsync(nd.NotifyAny, ov) })
	await(t, called, "the vendor's Notify")
	must(t, client.Send(nil, nil, nd.OpSilentSuccess))
	must(t, fixture.Outcome(t, notify))
	server.Expect(fixture.Received("in", 0))
}

func TestThePeerMayHaveLeftBeforeNotifyDisconnect(t *testing.T) {
	v := newVendor(t)
	var passive sync.Map
	v.hook(connectors, func(a arguments, next handler) nd.Status {
		passive.Store(a[0], nil)
		return next(a)
	}, ndabi.ConnectorAccept)
	v.hook(connectors, func(a arguments, next handler) nd.Status {
		if _, isPassive := passive.Load(a[0]); isPassive {
			return v.atOnce(1)(a, next)
		}
		return next(a)
	}, ndabi.ConnectorNotifyDisconnect)

	client, server := fixture.Ends(t, v.target, qp.Config{})
	must(t, server.Receive("first", nil))
	must(t, server.Receive("second", nil))
	connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
	accept := server.StartAccept(cm.Params{})
	must(t, fixture.Outcome(t, connect))
	must(t, client.Connector.CompleteConnect(fixture.Context(t)))
	must(t, client.Send("out", nil, 0))
	client.Expect(fixture.Sent("out"))
	must(t, client.Connector.Disconnect(fixture.Context(t)))

	must(t, fixture.Outcome(t, accept))
	server.Expect(fixture.Received("first", 0), fixture.Failed(nd.RequestTypeReceive, "second", nd.Canceled))
	want(t, server.AwaitEnd(), nd.ConnectionDisconnected)
}

func await(t *testing.T, event <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(fixture.Patience):
		t.Fatalf("%s has not come", what)
	}
}
