package iwarp_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
)

// A tape is a pcap file of what scripted peers sent and got, a packet for each
// frame. Making it up from the bytes takes no privilege.
type tape struct {
	file    []byte
	packets int
	streams map[*peer]*tapedStream
}

type tapedStream struct {
	port uint16
	sent map[bool]uint32 // by the peer, and to it
}

func newTape() *tape {
	const magic, version, snapLength, rawIP = 0xa1b2c3d4, 2<<16 | 4, 1 << 16, 101
	header, _ := binary.Append(nil, be, []uint32{magic, version, 0, 0, snapLength, rawIP})
	return &tape{file: header, streams: map[*peer]*tapedStream{}}
}

func (t *tape) add(p *peer, byPeer bool, data []byte) {
	if t == nil {
		return
	}
	if t.streams[p] == nil {
		t.streams[p] = &tapedStream{port: uint16(50001 + len(t.streams)), sent: map[bool]uint32{}}
	}
	stream, size := t.streams[p], uint32(40+len(data))
	ports := uint32(stream.port)<<16 | 50000
	if !byPeer {
		ports = ports<<16 | ports>>16
	}
	t.packets++
	t.file, _ = binary.Append(t.file, be, []uint32{
		uint32(t.packets), 0, size, size, // pcap
		0x4500<<16 | size, 0, 64<<24 | 6<<16, 0x7f000001, 0x7f000001, // IPv4
		ports, stream.sent[byPeer], stream.sent[!byPeer], 0x5018ffff, 0, // TCP
	})
	t.file = append(t.file, data...)
	stream.sent[byPeer] += uint32(len(data))
}

// dissect returns tshark's full description of each packet.
func dissect(t *testing.T, tshark string, file []byte) []string {
	// These protocols run over iWARP, and would take our payloads for broken ones of theirs.
	command := exec.CommandContext(patient(t), tshark, "-n", "-V", "-r", "-",
		"--disable-protocol", "rpcordma", "--disable-protocol", "smb_direct")
	var complaints strings.Builder
	command.Stdin, command.Stderr = bytes.NewReader(file), &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("tshark: %v\n%s", err, &complaints)
	}
	return strings.Split(string(output), "\nFrame ")
}

func TestWiresharkDecodesEveryMessageType(t *testing.T) {
	tshark := testenv.NeedProgram(t, "tshark")
	t.Parallel()
	h := openHost(t, adapter.WithCRC(true))
	h.tape = newTape()
	tapeInitiator(t, h)
	tapeTransfers(t, h)
	tapeExtensions(t, h)
	tapeTerminates(t, h)
	const handshakes = 3 + 6 // the connections of those four

	packets := dissect(t, tshark, h.tape.file)
	equal(t, "packets", len(packets), h.tape.packets)
	for _, packet := range packets {
		if strings.Contains(packet, "Malformed") || strings.Contains(packet, "Bad CRC") || strings.Contains(packet, "Expert Info (Error") {
			t.Errorf("tshark objects to frame %s", packet)
		}
	}
	all := strings.Join(packets, "")
	equal(t, "requests", strings.Count(all, "Request frame header"), handshakes)
	equal(t, "replies", strings.Count(all, "Reply frame header"), handshakes)
	equal(t, "frames with a good CRC", strings.Count(all, "Good CRC32"), len(packets)-2*handshakes)
	for op, name := range []string{
		"Write", "Read Request", "Read Response", "Send", "Send with Invalidate", "Send with SE", "Send with SE and Invalidate", "Terminate",
	} {
		if !strings.Contains(all, fmt.Sprintf("OpCode: %s (%#x)", name, op)) {
			t.Errorf("tshark saw no %s", name)
		}
	}
	for _, code := range []string{"Tagged Buffer: Invalid STag", "Access rights violation", "MSN range is not valid", "Unexpected OpCode", "Local Catastrophic Error"} {
		if !strings.Contains(all, code) {
			t.Errorf("tshark saw no Terminate for %q", code)
		}
	}
	// Wireshark has no names for the two opcodes of immediate data.
	for _, field := range []string{
		"OpCode: Atomic Request (0xa)", "OpCode: Atomic Response (0xb)", "OpCode: FetchAdd (0)", "OpCode: CmpSwap (2)",
		fmt.Sprint("Remote STag: ", remoteWord.stag), fmt.Sprint("Remote Tagged Offset: ", remoteWord.to),
		fmt.Sprint("Add Data: ", 0x0102030405060708), "Swap Data: 12", "Compare Data: 11",
		"Original Request Identifier: 77", ": 4242\n", "(0x8)", "(0x9)",
	} {
		if !strings.Contains(all, field) {
			t.Errorf("tshark saw no %q", field)
		}
	}
	t.Logf("%d packets", len(packets))

	spoilt := bytes.Clone(h.tape.file)
	spoilt[len(spoilt)-1]++
	equal(t, "bad CRCs found once there is one", strings.Count(strings.Join(dissect(t, tshark, spoilt), ""), "(Bad CRC32"), 1)
}

func tapeInitiator(t *testing.T, h *host) {
	s, d := h.newSide(t), openDoor(t)
	connect := s.startConnect(d, usualTerms)
	p := d.answer(t)
	p.tape, p.crc = h.tape, true
	p.getMPA(requestKey)
	p.putBytes(enhanced(peerToPeer|1, readyByWrite|1).flagged(flagCRC).encode(replyKey))
	must(t, outcome(t, connect))
	must(t, s.connector.CompleteConnect(patient(t)))
	p.expect(writeSignal)
}

func tapeTransfers(t *testing.T, h *host) {
	s, p := h.connect(t, true)
	for i, size := range []int{1, 2, 3, 4, 100_001} {
		m, msn := s.holding(noise(i, size), readable|writable), uint32(i+1)
		must(t, s.Send(nil, m.sges(), 0))
		must(t, s.Send(nil, m.sges(), nd.OpSendAndSolicitEvent))
		must(t, s.Write(nil, m.sges(), remote.to, remote.token(), 0))
		must(t, s.Read(nil, m.sges(1)[:1], remote.to, remote.token(), 0))
		for range 3 {
			p.getMessage()
		}
		p.put(response(p.expectRead(msn, remote, 1), "r"))
		s.expectRequests(nd.Success, nd.Success, nd.Success, nd.Success)
		p.put(read(msn, m.target(), size))
		p.getMessage()
	}
	// ND2 has no call that sends these two, so the provider only receives them.
	for i, op := range []byte{opSendInvalidate, opSendSolicitedInvalidate} {
		_, window := s.bind(s.blank(1, localOnly), 0, 1, nd.OpAllowRead)
		must(t, s.Receive(nil, nil))
		p.put(send(uint32(i+1), "").as(op).naming(window))
		s.expectReceive(nd.Success, 0)
	}
}

func tapeExtensions(t *testing.T, h *host) {
	s, p := h.connect(t, true)
	postExtensions(t, s, p)
	p.put(atomicRequest(1, 77, s.word(4242, nd.MRAllowRemoteAtomic).target(), fetchAdd(1)))
	p.get()
}

func tapeTerminates(t *testing.T, h *host) {
	for _, provoke := range []func(*side, *peer){
		func(_ *side, p *peer) { p.put(write(remote, "x")) },
		func(s *side, p *peer) { p.put(read(1, s.blank(1, localOnly).target(), 1)) },
		func(s *side, p *peer) { p.put(atomicRequest(1, 1, s.blank(8, writable).target(), fetchAdd(1))) },
		func(_ *side, p *peer) { p.put(send(2, "")) },
		func(_ *side, p *peer) { p.put(response(remote, "x")) },
		func(s *side, _ *peer) { must(t, s.Send(nil, []nd.SGE{{Buffer: make([]byte, 1)}}, 0)) },
	} {
		s, p := h.connect(t, true)
		provoke(s, p)
		equal(t, "the answer", p.get().op(), opTerminate)
		p.expectEnd()
	}
}
