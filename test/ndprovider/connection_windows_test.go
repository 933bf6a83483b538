package ndprovider

import (
	"io"
	"net"
	"net/netip"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

const depth = 16

// A host is an open adapter, whose objects are released when the test ends.
type host struct {
	t       *testing.T
	adapter object
	file    windows.Handle
}

func newHost(t *testing.T) *host {
	adapter, file := openLoopback(t)
	t.Cleanup(adapter.release)
	return &host{t, adapter, file}
}

// create returns where the object is kept, for a test that releases it itself to clear.
func (h *host) create(method ndabi.Method, iid *ndabi.GUID, args ...uintptr) *object {
	made := new(object)
	args = append(append([]uintptr{pointer(h.t, iid)}, args...), pointer(h.t, made))
	want(h.t, "creating an object", h.adapter.call(method, args...), nd.Success)
	h.t.Cleanup(func() { releaseEarly(made) })
	return made
}

func releaseEarly(o *object) {
	if *o != 0 {
		o.release()
		*o = 0
	}
}

// pointer returns an address that stays valid until the test ends.
func pointer[T any](t *testing.T, p *T) uintptr {
	t.Cleanup(func() { runtime.KeepAlive(p) })
	return uintptr(unsafe.Pointer(p))
}

// An outcome is an OVERLAPPED's call.
type outcome struct {
	object object
	ov     uintptr
}

// start makes a call that must go pending. Its last argument is an OVERLAPPED.
func (h *host) start(o object, method ndabi.Method, args ...uintptr) outcome {
	h.t.Helper()
	ov := pointer(h.t, new(windows.Overlapped))
	want(h.t, "starting a call", o.call(method, append(args, ov)...), nd.Pending)
	return outcome{o, ov}
}

func (o outcome) await() nd.Status {
	status := nd.Pending
	for deadline := time.Now().Add(30 * time.Second); status == nd.Pending && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		status = o.object.call(ndabi.GetOverlappedResult, o.ov, 0)
	}
	return status
}

func (h *host) sockaddr(address netip.AddrPort) (at, length uintptr) {
	encoded := ndabi.AppendSockaddr(nil, address)
	return pointer(h.t, &encoded[0]), uintptr(len(encoded))
}

// bind binds a connector or a listener to any port, and returns what it then reports.
func (h *host) bind(o object, bind, getLocalAddress ndabi.Method) netip.AddrPort {
	at, length := h.sockaddr(netip.MustParseAddrPort("127.0.0.1:0"))
	want(h.t, "Bind", o.call(bind, at, length), nd.Success)
	return h.address(o, getLocalAddress)
}

func (h *host) address(o object, method ndabi.Method) netip.AddrPort {
	room, size := new([64]byte), uint32(64)
	want(h.t, "getting an address", o.call(method, pointer(h.t, room), pointer(h.t, &size)), nd.Success)
	address, _ := ndabi.ParseSockaddr(room[:size])
	return address
}

func (h *host) listen() (listener object, address netip.AddrPort) {
	listener = *h.create(ndabi.AdapterCreateListener, &ndabi.IIDListener, uintptr(h.file))
	address = h.bind(listener, ndabi.ListenerBind, ndabi.ListenerGetLocalAddress)
	want(h.t, "Listen", listener.call(ndabi.ListenerListen, 0), nd.Success)
	return listener, address
}

// An end is one side of a connection. Its completion queue has no spare room.
type end struct {
	*host
	queue           object
	pair, connector *object
}

const pairContext = 99

func (h *host) newEnd() *end {
	queue := *h.create(ndabi.AdapterCreateCompletionQueue, &ndabi.IIDCompletionQueue, uintptr(h.file), 2*depth, 0, 0)
	return &end{
		h, queue,
		h.create(ndabi.AdapterCreateQueuePair, &ndabi.IIDQueuePair, uintptr(queue), uintptr(queue), pairContext, depth, depth, 1, 1, 0),
		h.create(ndabi.AdapterCreateConnector, &ndabi.IIDConnector, uintptr(h.file)),
	}
}

func (e *end) startConnect(to netip.AddrPort) outcome {
	at, length := e.sockaddr(to)
	return e.start(*e.connector, ndabi.ConnectorConnect, uintptr(*e.pair), at, length, 0, 0, 0, 0)
}

func (h *host) join(client, server *end) {
	listener, address := h.listen()
	connect := client.startConnect(address)
	want(h.t, "GetConnectionRequest", h.start(listener, ndabi.ListenerGetConnectionRequest, uintptr(*server.connector)).await(), nd.Success)
	accept := h.start(*server.connector, ndabi.ConnectorAccept, uintptr(*server.pair), 0, 0, 0, 0)
	want(h.t, "Connect", connect.await(), nd.Success)
	want(h.t, "CompleteConnect", h.start(*client.connector, ndabi.ConnectorCompleteConnect).await(), nd.Success)
	want(h.t, "Accept", accept.await(), nd.Success)
}

func connected(t *testing.T) (client, server *end) {
	h := newHost(t)
	client, server = h.newEnd(), h.newEnd()
	h.join(client, server)
	return client, server
}

func (e *end) disconnect() nd.Status { return e.start(*e.connector, ndabi.ConnectorDisconnect).await() }

func (e *end) notifyDisconnect() outcome {
	return e.start(*e.connector, ndabi.ConnectorNotifyDisconnect)
}

func (e *end) notify() outcome { return e.start(e.queue, ndabi.CQNotify, uintptr(nd.NotifyAny)) }

// receive posts empty Receives with these contexts.
func (e *end) receive(contexts ...uintptr) {
	for _, context := range contexts {
		want(e.t, "Receive", e.pair.call(ndabi.QPReceive, context, 0, 0), nd.Success)
	}
}

// expect takes, one at a time, the results of the Receives with these contexts.
func (e *end) expect(status nd.Status, contexts ...uintptr) {
	e.t.Helper()
	for _, context := range contexts {
		got, _ := e.poll()
		want(e.t, "a result", got, ndabi.Result{Status: status, QueuePairContext: pairContext, RequestContext: context, RequestType: nd.RequestTypeReceive})
	}
}

func (e *end) expectNothing() {
	e.t.Helper()
	if got, ok := e.poll(); ok {
		e.t.Fatalf("got %+v, want no result", got)
	}
}

func (e *end) poll() (result ndabi.Result, ok bool) {
	count := e.queue.call(ndabi.CQGetResults, pointer(e.t, &result), 1)
	return result, count == 1
}

func TestAPeersDisconnectCompletesOnlyNotifyDisconnect(t *testing.T) {
	for name, flush := range map[string]func(*end){
		"Disconnect":          func(e *end) { want(e.t, "Disconnect", e.disconnect(), nd.Success) },
		"Flush":               func(e *end) { want(e.t, "Flush", e.pair.call(ndabi.QPFlush), nd.Success) },
		"pair's Release":      func(e *end) { releaseEarly(e.pair) },
		"connector's Release": func(e *end) { releaseEarly(e.connector) },
	} {
		t.Run(name, func(t *testing.T) {
			client, server := connected(t)
			server.receive(1, 2, 3)
			left := server.notifyDisconnect()
			want(t, "Send", client.pair.call(ndabi.QPSend, 0, 0, 0, 0), nd.Success)
			want(t, "the Send's end", client.notify().await(), nd.Success)
			want(t, "the peer's Disconnect", client.disconnect(), nd.Success)
			want(t, "NotifyDisconnect", left.await(), nd.Success)
			server.expect(nd.Success, 1)
			server.expectNothing()

			notify := server.notify()
			flush(server)
			want(t, "Notify", notify.await(), nd.Success)
			server.expect(nd.Canceled, 2, 3)
			server.expectNothing()
		})
	}
}

func TestHeldResultsKeepTheirOrderAndFitTheQueue(t *testing.T) {
	client, server := connected(t)
	server.receive(1)
	left := server.notifyDisconnect()
	want(t, "the peer's Disconnect", client.disconnect(), nd.Success)
	want(t, "NotifyDisconnect", left.await(), nd.Success)
	server.expectNothing()
	server.receive(2)
	want(t, "Disconnect", server.disconnect(), nd.Success)
	server.receive(3)
	server.expect(nd.Canceled, 1, 2, 3)

	want(t, "Resize", server.queue.call(ndabi.CQResize, 1), nd.Success)
	server.receive(4)
	server.expect(nd.Canceled, 4)
}

// Microsoft: NdReceiveConnClosed.
func TestAPeersDisconnectCancelsRequestsIfNoNotifyDisconnectIsPending(t *testing.T) {
	for _, hadOne := range []bool{false, true} {
		client, server := connected(t)
		server.receive(1)
		if hadOne {
			left := server.notifyDisconnect()
			want(t, "CancelOverlappedRequests", server.connector.call(ndabi.CancelOverlappedRequests), nd.Success)
			want(t, "NotifyDisconnect", left.await(), nd.Canceled)
		}
		notify := server.notify()
		want(t, "the peer's Disconnect", client.disconnect(), nd.Success)
		want(t, "Notify", notify.await(), nd.Success)
		want(t, "a late NotifyDisconnect", server.notifyDisconnect().await(), nd.Success)
		server.expect(nd.Canceled, 1)
	}
}

func TestACallOutlivesTheHandleOfItsEvent(t *testing.T) {
	h := newHost(t)
	port, err := windows.CreateIoCompletionPort(h.file, 0, 0, 0)
	want(t, "CreateIoCompletionPort", err, nil)
	defer windows.Close(port)
	listener, _ := h.listen()
	for _, isReused := range []bool{false, true} {
		connector, ov := h.newEnd().connector, &windows.Overlapped{HEvent: newEvent(t)}
		want(t, "GetConnectionRequest", listener.call(ndabi.ListenerGetConnectionRequest, uintptr(*connector), pointer(t, ov)), nd.Pending)
		want(t, "CloseHandle", windows.Close(ov.HEvent), nil)
		var unrelated []windows.Handle
		for isReused && len(unrelated) < 16 { // One of them gets the handle's value.
			unrelated = append(unrelated, newEvent(t))
		}
		want(t, "CancelOverlappedRequests", listener.call(ndabi.CancelOverlappedRequests), nd.Success)

		var packet *windows.Overlapped
		_ = windows.GetQueuedCompletionStatus(port, new(uint32), new(uintptr), &packet, 0) // A canceled call is a failure.
		want(t, "the packet", packet, ov)
		for _, event := range unrelated {
			want(t, "an unrelated event", isSet(event), false)
			windows.Close(event)
		}
	}
}

func TestABoundConnectorHasItsAddress(t *testing.T) {
	h := newHost(t)
	client, server := h.newEnd(), h.newEnd()
	bound := h.bind(*client.connector, ndabi.ConnectorBind, ndabi.ConnectorGetLocalAddress)
	h.join(client, server)
	want(t, "the address that the peer sees", h.address(*server.connector, ndabi.ConnectorGetPeerAddress), bound)
}

// connectToSilentPeer returns a peer that accepts, and then neither reads nor writes.
func connectToSilentPeer(t *testing.T) (client *end, peer *net.TCPConn) {
	client = newHost(t).newEnd()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	want(t, "Listen", err, nil)
	defer listener.Close()
	connect := client.startConnect(listener.Addr().(*net.TCPAddr).AddrPort())
	peer, err = listener.AcceptTCP()
	want(t, "Accept", err, nil)
	t.Cleanup(func() { peer.Close() })
	_, err = io.WriteString(peer, "MPA ID Rep Frame\x00\x01\x00\x00") // revision 1, without private data
	want(t, "the reply", err, nil)
	want(t, "Connect", connect.await(), nd.Success)
	want(t, "CompleteConnect", client.start(*client.connector, ndabi.ConnectorCompleteConnect).await(), nd.Success)
	return client, peer
}

func TestADisconnectThatThePeerDoesNotConfirmIsTimeout(t *testing.T) {
	client, _ := connectToSilentPeer(t)
	want(t, "Disconnect", client.disconnect(), nd.Timeout)
}

// sge returns an SGE for a new region of size bytes.
func (h *host) sge(size int) uintptr {
	buffer := pointer(h.t, &make([]byte, size)[0])
	region := *h.create(ndabi.AdapterCreateMemoryRegion, &ndabi.IIDMemoryRegion, uintptr(h.file))
	want(h.t, "Register", h.start(region, ndabi.RegionRegister, buffer, uintptr(size), uintptr(nd.MRAllowLocalWrite)).await(), nd.Success)
	return pointer(h.t, &ndabi.SGE{Buffer: buffer, BufferLength: uint32(size), MemoryRegionToken: nd.LocalToken(region.call(ndabi.RegionGetLocalToken))})
}

func TestAPeersDisconnectDuringSendsIsNoFailure(t *testing.T) {
	for range 8 { // The close reaches the reader and the writer in either order.
		client, peer := connectToSilentPeer(t)
		source, left := client.sge(4<<20), client.notifyDisconnect()
		for range depth {
			want(t, "Send", client.pair.call(ndabi.QPSend, 0, source, 1, 0), nd.Success)
		}
		time.Sleep(150 * time.Millisecond) // until the socket is full, so that a write is pending
		want(t, "the peer's close", peer.CloseWrite(), nil)
		want(t, "NotifyDisconnect", left.await(), nd.Success)
		want(t, "Disconnect", client.disconnect(), nd.Success)
	}
}
