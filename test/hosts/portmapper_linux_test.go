package hosts

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The kinds of message, as rdma-core's iwpmd numbers them.
const mapperAccept, mapperAck, mapperReject = 1 << 4, 2 << 4, 3 << 4

const advertisedPort = 7000

// A portMapper plays iwpmd for a listener that a card has moved to another port.
type portMapper struct {
	*net.UDPConn
	t      *testing.T
	client netip.AddrPort // of the last datagram

	near, far *fixture.End
	listener  fixture.Listener // where it really is
	address   netip.AddrPort   // where programs look for it
}

func newPortMapper(t *testing.T, client, server string) *portMapper {
	ip(t, cable("card", client, server)...)
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr(server), 3935)))
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	node := open(t, "iwarp", server)
	return &portMapper{
		UDPConn: socket, t: t, near: open(t, "iwarp", client).NewEnd(qp.Config{}), far: node.NewEnd(qp.Config{}),
		listener: node.Listen(0), address: netip.AddrPortFrom(addr(server), advertisedPort),
	}
}

// lengthenRoundTrip drops the first SYN. The client allows for the round trip that it has
// seen, and so waits seconds for the mapper, which even a slow machine can meet.
func (m *portMapper) lengthenRoundTrip() {
	run(m.t, exec.Command(testenv.NeedProgram(m.t, "nft"), `add table inet far; add chain inet far input { type filter hook input priority 0; }
		add rule inet far input tcp dport 7000 limit rate 1/day burst 1 packets drop`))
}

func (m *portMapper) connect() *nd.Overlapped {
	m.lengthenRoundTrip()
	return m.connectNearby()
}

func (m *portMapper) connectNearby() *nd.Overlapped {
	return m.near.StartConnect(fixture.Listener{Address: m.address}, cm.Params{})
}

func (m *portMapper) next() []byte {
	m.t.Helper()
	must(m.t, m.SetDeadline(time.Now().Add(time.Minute)))
	datagram := make([]byte, 100)
	n, from, err := m.ReadFromUDPAddrPort(datagram)
	must(m.t, err)
	m.client = from
	return datagram[:n]
}

func (m *portMapper) put(datagram []byte) {
	m.t.Helper()
	_, err := m.WriteToUDPAddrPort(datagram, m.client)
	must(m.t, err)
}

func answerTo(request []byte, kind byte, port uint16) []byte {
	answer := slices.Clone(request[:48])
	answer[0], answer[2], answer[3] = request[0]&0x0f|kind, 0, 0
	binary.BigEndian.PutUint16(answer[4:], port)
	return answer
}

func (m *portMapper) finish(connect *nd.Overlapped) {
	m.t.Helper()
	request := fixture.Start(m.t, func(ov *nd.Overlapped) error { return m.listener.GetConnectionRequestAsync(m.far.Connector, ov) })
	must(m.t, fixture.Outcome(m.t, request))
	fixture.Finish(m.near, m.far, connect, cm.Params{})
	fixture.Ping(m.near, m.far)
}

func TestConnectFollowsThePortMapper(t *testing.T) {
	for version, hosts := range map[byte][2]string{4: {"192.0.2.1", "192.0.2.2"}, 6: {"2001:db8::1", "2001:db8::2"}} {
		t.Run("IPv"+string('0'+version), func(t *testing.T) {
			testenv.NeedProgram(t, "nft")
			if !isolate(t) {
				return
			}
			m := newPortMapper(t, hosts[0], hosts[1])
			connect, request := m.connect(), m.next()
			accept := answerTo(request, mapperAccept, m.listener.Address.Port())
			m.put(accept)
			m.finish(connect)

			client, err := m.far.Connector.GetPeerAddress()
			must(t, err)
			wanted := []byte{version, 0}
			for _, port := range []uint16{client.Port(), advertisedPort, client.Port()} {
				wanted = binary.BigEndian.AppendUint16(wanted, port)
			}
			wanted = append(wanted, request[8:16]...)
			for _, host := range []string{hosts[0], hosts[1], hosts[0]} {
				wanted = append(wanted, append(addr(host).AsSlice(), make([]byte, 12)...)[:16]...)
			}
			fixture.SameBytes(t, "the request", request, wanted)
			fixture.SameBytes(t, "the acknowledgement", m.next(), answerTo(accept, mapperAck, m.listener.Address.Port()))
			peer, err := m.near.Connector.GetPeerAddress()
			must(t, err)
			fixture.Equal(t, "the client's peer", peer.String(), m.address.String())
		})
	}
}

func TestPortMapperThatMisbehaves(t *testing.T) {
	refused := func(m *portMapper, connect *nd.Overlapped, phrase string) {
		want(m.t, fixture.Outcome(m.t, connect), nd.ConnectionRefused, phrase)
	}
	for name, play := range map[string]func(m *portMapper){
		"loses the first query": func(m *portMapper) {
			connect, lost, request := m.connect(), m.next(), m.next()
			m.put(answerTo(request, mapperAccept, m.listener.Address.Port()))
			m.finish(connect)
			fixture.Equal(m.t, "whether the handle is the same", slices.Equal(lost[8:16], request[8:16]), false)
		},
		"sends strays and names another host": func(m *portMapper) {
			connect, request := m.connect(), m.next()
			stranger, accept := answerTo(request, mapperReject, 0), answerTo(request, mapperAccept, m.listener.Address.Port())
			stranger[8] ^= 0x80
			copy(accept[32:], addr("192.0.2.1").AsSlice())
			for _, datagram := range [][]byte{{}, answerTo(request, mapperReject, 0)[:47], stranger, accept} {
				m.put(datagram)
			}
			m.finish(connect)
		},
		"rejects": func(m *portMapper) {
			connect := m.connect()
			m.put(answerTo(m.next(), mapperReject, m.listener.Address.Port()))
			refused(m, connect, "nothing listens there")
		},
		"names a closed port": func(m *portMapper) {
			connect := m.connect()
			m.put(answerTo(m.next(), mapperAccept, 7001))
			refused(m, connect, "nor on port 7001")
		},
		"is silent": func(m *portMapper) { refused(m, m.connectNearby(), "nothing listens there") },
		"is absent": func(m *portMapper) {
			must(m.t, m.Close())
			refused(m, m.connectNearby(), "nothing listens there")
		},
		"outlasts the context": func(m *portMapper) {
			m.lengthenRoundTrip()
			ctx, cancel := context.WithCancel(fixture.Context(m.t))
			outcome := fixture.Go(m.t, func() error { return m.near.Connector.Connect(ctx, m.near.QueuePair, m.address, cm.Params{}) })
			m.next()
			cancel()
			want(m.t, outcome(), nd.Canceled)
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.NeedProgram(t, "nft")
			if isolate(t) {
				play(newPortMapper(t, "192.0.2.1", "192.0.2.2"))
			}
		})
	}
}

func TestPortMapperIsNotAskedWhenSomethingListens(t *testing.T) {
	if !isolate(t) {
		return
	}
	m := newPortMapper(t, "192.0.2.1", "192.0.2.2")
	m.finish(m.near.StartConnect(m.listener, cm.Params{}))
	m.client = netip.AddrPortFrom(m.address.Addr(), 3935)
	m.put([]byte("the first"))
	fixture.Equal(t, "the mapper's first datagram", string(m.next()), "the first")
}
