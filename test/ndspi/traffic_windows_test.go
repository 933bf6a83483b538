package ndspi

import (
	"bytes"
	"errors"
	"runtime"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// useEveryRequest takes a connection through its life, with one request at a time.
func useEveryRequest(t *testing.T, target fixture.Target) {
	t.Helper()
	const size = 300
	client, server := fixture.Ends(t, target, qp.Config{})
	offer, answer := fixture.Reads, fixture.Reads
	offer.PrivateData, answer.PrivateData = []byte("offer"), []byte("answer")
	connect := fixture.Request(client, server, server.Listen(0), offer)
	expectData(t, server.Connector, "offer")
	fixture.Finish(client, server, connect, answer)
	expectData(t, client.Connector, "answer")

	source, sink, remote := client.Filled(1, size), client.Zeros(size), server.Zeros(2*size)
	must(t, server.Receive("in", remote.SGEs(0, size)))
	must(t, client.Send("out", source.All(), 0))
	client.Expect(fixture.Sent("out"))
	server.Expect(fixture.Received("in", size))
	fixture.SameBytes(t, "the message", remote.Bytes[:size], source.Bytes)

	window := server.NewWindow()
	must(t, server.Bind("bind", remote.Region, window, remote.Bytes[size:], nd.OpAllowRead|nd.OpAllowWrite|nd.OpDefer))
	token := window.GetRemoteToken() // which is valid as soon as Bind has returned
	server.Expect(fixture.Done(nd.RequestTypeBind, "bind"))
	must(t, client.Write("write", source.All(), remote.At(size), token, 0))
	client.Expect(fixture.Done(nd.RequestTypeWrite, "write"))
	must(t, client.Read("read", sink.All(), remote.At(size), token, 0))
	client.Expect(fixture.Done(nd.RequestTypeRead, "read"))
	fixture.SameBytes(t, "what was written and read", sink.Bytes, source.Bytes)
	must(t, server.Invalidate("invalidate", window, 0))
	server.Expect(fixture.Done(nd.RequestTypeInvalidate, "invalidate"))

	must(t, server.Receive("left", nil))
	must(t, client.Connector.Disconnect(fixture.Context(t)))
	server.Expect(fixture.Failed(nd.RequestTypeReceive, "left", nd.Canceled))
	want(t, server.AwaitEnd(), nd.ConnectionDisconnected)
	must(t, remote.Region.Deregister())
}

func expectData(t *testing.T, c *cm.Connector, text string) {
	t.Helper()
	data, err := c.GetPrivateData()
	must(t, err)
	fixture.Equal(t, "the private data", string(bytes.TrimRight(data, "\x00")), text)
}

// postWhenThereIsRoom repeats a post for as long as the queue is full, and never polls.
func postWhenThereIsRoom(t *testing.T, post func() error) {
	t.Helper()
	for ctx := fixture.Context(t); ; runtime.Gosched() {
		if err := post(); !errors.Is(err, nd.NoMoreEntries) || ctx.Err() != nil {
			must(t, err)
			return
		}
	}
}
