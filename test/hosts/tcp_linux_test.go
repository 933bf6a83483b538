package hosts

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestProgramsOwnTCPListenerServesIWARPClients(t *testing.T) {
	fixture.CheckLeaks(t)
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer socket.Close()
	accept := func() *net.TCPConn {
		conn, err := socket.AcceptTCP()
		must(t, err)
		return conn
	}
	client, server := fixture.Ends(t, fixture.Target{Provider: "iwarp", Address: addr("127.0.0.1")}, qp.Config{})

	// Each failure closes the connection, and leaves the connector unused.
	fails := func(ctx context.Context, connector *cm.Connector, text string, status nd.Status) {
		t.Helper()
		stranger, err := net.Dial("tcp", socket.Addr().String())
		must(t, err)
		defer stranger.Close()
		_, err = io.WriteString(stranger, text)
		must(t, err)
		want(t, connector.ReadConnectionRequest(ctx, accept()), status)
		must(t, fixture.Go(t, func() error {
			_, _ = io.ReadAll(stranger) // It ends with a reset if bytes were left unread.
			return nil
		})())
	}
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	fails(brief, server.Connector, "MPA ID", nd.IOTimeout)
	fails(brief, server.Connector, "", nd.IOTimeout)
	fails(t.Context(), server.Connector, "GET / HTTP/1.1\r\n", nd.ConnectionRefused)
	fails(t.Context(), open(t, "shm", "127.0.0.1").NewConnector(), "", nd.NotSupported)
	want(t, server.Connector.ReadConnectionRequest(t.Context(), nil), nd.InvalidParameter1)

	connect := client.StartConnect(fixture.Listener{Address: socket.Addr().(*net.TCPAddr).AddrPort()}, cm.Params{PrivateData: []byte("hello")})
	must(t, server.Connector.ReadConnectionRequest(fixture.Context(t), accept()))
	data, err := server.Connector.GetPrivateData()
	must(t, err)
	fixture.Equal(t, "the private data", string(data), "hello")
	fixture.Finish(client, server, connect, cm.Params{})
	fixture.Ping(client, server)
	fixture.Ping(server, client)
}
