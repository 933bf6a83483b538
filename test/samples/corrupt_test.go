package samples

import (
	"io"
	"net"
	"regexp"
	"sync"
	"testing"
)

// On loopback iwarp has no CRC, so only --verify can notice what a relay changes.
func TestVerifyCatchesOneWrongBit(t *testing.T) {
	for _, c := range []struct{ program, to, noticedBy string }{
		{"ndpingpong", "server", "server"},
		{"ndpingpong", "client", "client"},
		{"ndping", "server", "server"},
		{"ndrping", "server", "client"},
		{"ndrping -r", "client", "client"},
		{"ndrpingpong", "server", "server"},
		{"ndrpingpong", "client", "client"},
	} {
		t.Run(c.program+" to "+c.to, func(t *testing.T) {
			server := iwarp.server(t, c.program)
			client := iwarp.client(t, c.program+" --verify --warmup 0 --iters 3 --size 2K", relay(t, server.address(), c.to, flipInPattern()))
			ends := map[string]*process{"server": server, "client": client}
			ends[c.noticedBy].fails(`--verify: byte \d+ of message \d+ is`)
			client.fails(".")
		})
	}
}

func TestVerifyCatchesAWrongFetchedValue(t *testing.T) {
	// An atomic's response has a message offset of 0, the request's number, and the value.
	response := regexp.MustCompile(`\x00{6}\x01[\x00-\x7f]\x00{6}\x01[\x00-\x7f]`)
	address := relay(t, iwarp.server(t, "ndrping").address(), "client", func(data []byte) {
		if at := response.FindIndex(data); at != nil {
			data[at[1]-1] ^= 1
		}
	})
	iwarp.client(t, "ndrping --atomic --verify --warmup 0 --iters 500", address).fails(`--verify: FetchAndAdd \d+ fetched \d+, not`)
}

// relay forwards connections to a server, and returns its own address. Corrupt may
// change what the first connection carries to one end, "server" or "client".
func relay(t *testing.T, address, to string, corrupt func([]byte)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var forwarders sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		forwarders.Wait()
	})
	forwarders.Go(func() {
		for changes := map[string]func([]byte){to: corrupt}; ; changes = nil {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if err != nil {
				client.Close()
				return
			}
			toServer, toClient := changes["server"], changes["client"]
			forwarders.Go(func() { forward(server, client, toServer) })
			forwarders.Go(func() { forward(client, server, toClient) })
		}
	})
	return listener.Addr().String()
}

// forward ends when either process does.
func forward(to io.WriteCloser, from io.Reader, change func([]byte)) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if change != nil {
			change(buffer[:n])
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

// flipInPattern flips one bit of payload, which it knows by a long run of bytes
// with their top bit set.
func flipInPattern() func([]byte) {
	run, done := 0, false
	return func(data []byte) {
		for i := 0; i < len(data) && !done; i++ {
			if run++; data[i] < 0x80 {
				run = 0
			}
			if done = run == 500; done {
				data[i] ^= 1
			}
		}
	}
}
