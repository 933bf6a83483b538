package iwarp

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
)

// A card has its own TCP stack. So that it and its host never use the same port, the
// host's iWARP port mapper (rdma-core's iwpmd) moves its listeners, and tells peers where.
const (
	mapperPort = 3935

	mapperQueries = 2
	// Each query waits this long, besides two round trips. Only a host that refuses
	// TCP and drops UDP makes a refusal that much later.
	mapperPatience = 50 * time.Millisecond
)

// A mapperKind stands in a message's first byte, beside the IP version.
type mapperKind uint8

const (
	mapperRequest mapperKind = iota << 4
	mapperAccept
	mapperAck
	mapperReject

	mapperKindMask = mapperReject
)

// A mapperMessage is a datagram, in network order. Only a request has the last field.
type mapperMessage struct {
	Kind                                     mapperKind
	_                                        uint8 // how long an answer holds
	MappedClientPort, ServerPort, ClientPort uint16
	Handle                                   uint64 // pairs the answer with its request
	Client, Server, MappedClient             [16]byte
}

const mapperRequestSize, mapperAnswerSize = 64, 48

func newMapperRequest(client, server netip.AddrPort) mapperMessage {
	m := mapperMessage{
		Kind: mapperRequest | 6, ServerPort: server.Port(), ClientPort: client.Port(), MappedClientPort: client.Port(),
		Handle: rand.Uint64(),
	}
	if server.Addr().Is4() {
		m.Kind = mapperRequest | 4
	}
	copy(m.Client[:], client.Addr().AsSlice())
	copy(m.Server[:], server.Addr().AsSlice())
	m.MappedClient = m.Client
	return m
}

func (m *mapperMessage) encode() []byte {
	datagram, _ := binary.Append(nil, binary.BigEndian, m) // its size is fixed
	return datagram
}

// dialListener dials remote, and after a refusal the port that its host has mapped that to.
func (c *initiator) dialListener(ctx context.Context, remote netip.AddrPort) (net.Conn, error) {
	began := time.Now()
	conn, refusal := c.dial(ctx, remote)
	if !errors.Is(refusal, errNoListener) || remote.Addr().IsLoopback() { // no card has a loopback address
		return conn, refusal
	}
	patience := mapperPatience + 2*time.Since(began)
	// The peer's kernel keeps a note of the query until a connection comes from the port that it names.
	reserved, err := c.device.listenTCP(c.source, nil)
	if err != nil {
		return nil, refusal
	}
	source := netip.AddrPortFrom(c.source.Addr(), netif.AddrPort(reserved.Addr()).Port())
	port := askPortMapper(ctx, source, remote, patience)
	_ = reserved.Close()
	switch {
	case ctx.Err() != nil:
		return nil, fault.Interrupted(ctx)
	case port == 0 || port == remote.Port():
		return nil, refusal
	}
	c.source = source
	if conn, err = c.dial(ctx, netip.AddrPortFrom(remote.Addr(), port)); errors.Is(err, errNoListener) {
		err = fault.New(nd.ConnectionRefused, "nothing listens there, nor on port %d, which the host's iWARP port mapper names", port)
	}
	return conn, err
}

// askPortMapper returns the port on which the server really listens, or 0. It ignores the
// address in the answer, so that no peer can send a program to another host.
func askPortMapper(ctx context.Context, client, server netip.AddrPort, patience time.Duration) uint16 {
	from, to := netip.AddrPortFrom(client.Addr(), 0), netip.AddrPortFrom(server.Addr(), mapperPort)
	socket, err := net.DialUDP("udp", net.UDPAddrFromAddrPort(netif.ForNet(from)), net.UDPAddrFromAddrPort(netif.ForNet(to)))
	if err != nil {
		return 0
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	request := newMapperRequest(client, server)
	firstHandle := request.Handle
	for range mapperQueries {
		_ = socket.SetDeadline(time.Now().Add(patience))
		if _, err := socket.Write(request.encode()); err != nil {
			return 0
		}
		answer, err := readMapperAnswer(socket, firstHandle)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			request.Handle++ // a mapper ignores a handle that it has answered
			continue
		}
		if err != nil || answer.Kind&mapperKindMask != mapperAccept {
			return 0
		}
		answer.Kind ^= mapperAccept ^ mapperAck
		_, _ = socket.Write(answer.encode()[:mapperAnswerSize]) // if it is lost, the mapper only repeats itself
		return answer.ServerPort
	}
	return 0
}

// readMapperAnswer passes over datagrams that answer none of the queries.
func readMapperAnswer(socket *net.UDPConn, firstHandle uint64) (answer mapperMessage, _ error) {
	var datagram [mapperRequestSize]byte
	for {
		n, err := socket.Read(datagram[:])
		if err != nil {
			return answer, err
		}
		_, _ = binary.Decode(datagram[:], binary.BigEndian, &answer) // its size is fixed
		if n >= mapperAnswerSize && answer.Handle-firstHandle < mapperQueries {
			return answer, nil
		}
	}
}
