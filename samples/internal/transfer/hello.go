package transfer

import (
	"encoding/binary"
	"math"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
)

// version numbers the hello and the control messages. A server states it in the
// byte after Microsoft's private data.
const version = 4

// A hello begins the private data of each of a client's requests, and must leave
// room for that of its Terms within InfiniBand's 56 bytes.
type hello struct {
	Version uint8
	Program uint16 // its default port
	Run     uint64 // random, and the same in all requests of one client

	SGEs, Pipeline, LargestSize, Pairs            int32
	Operation                                     Operation
	Rate                                          nd.Rate
	Bidirectional, Verify, Force, Alloc, Blocking bool
}

func newHello(program *Program, id uint64, s Settings) hello {
	return hello{
		version, program.Port, id,
		int32(s.SGEs), int32(min(s.Pipeline, math.MaxInt32)), int32(s.LargestSize), int32(s.Pairs),
		s.Operation, s.Rate, s.Bidirectional, s.Verify, s.Force, s.Alloc, s.Blocking,
	}
}

func (h *hello) settings() Settings {
	return Settings{
		Operation: h.Operation, SGEs: int(h.SGEs), Pipeline: int(h.Pipeline), LargestSize: int(h.LargestSize), Pairs: int(h.Pairs),
		Bidirectional: h.Bidirectional, Verify: h.Verify, Force: h.Force, Alloc: h.Alloc, Blocking: h.Blocking, Rate: h.Rate,
	}
}

func (h *hello) prependTo(data []byte) []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, h) // fails only for a type without a fixed size
	return append(encoded, data...)
}

// parseHello returns a client's hello and the data after it. A foreign client has none.
func parseHello(program *Program, data []byte) (h *hello, rest []byte, err error) {
	if foreign, err := checkVersion(program, greeting.Client, data); foreign || err != nil {
		return nil, nil, err
	}
	h = new(hello)
	n, err := binary.Decode(data, binary.LittleEndian, h)
	if err != nil || h.Program != program.Port {
		return nil, nil, isAnotherProgram(program, greeting.Client)
	}
	settings := h.settings()
	if err := settings.check(program); err != nil {
		return nil, nil, cli.Errorf(nd.InvalidParameter, "%v", err)
	}
	return h, data[n:], nil
}

// checkVersion looks at the byte in which a peer of ours states its version.
func checkVersion(program *Program, peer greeting.Peer, data []byte) (foreign bool, err error) {
	if len(data) == 0 || data[0] == 0 { // RoCE pads with zeros
		return true, nil
	}
	if data[0] >= ' ' { // The other samples begin with their names.
		return false, isAnotherProgram(program, peer)
	}
	return false, greeting.CheckVersion(program.Name, peer, data[0], version)
}

func isAnotherProgram(program *Program, peer greeting.Peer) error {
	return cli.Errorf(nd.ConnectionRefused, "the %s is not %s; check the address and the port", peer, program.Name)
}
