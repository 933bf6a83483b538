package samples

import (
	"io"
	"net"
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
			line := c.program + " --verify --warmup 0 --iters 3 --size 2K"
			server := iwarp.server(t, line)
			client := iwarp.client(t, line, relay(t, server.address(), c.to == "server"))
			ends := map[string]*process{"server": server, "client": client}
			ends[c.noticedBy].fails(`--verify: byte \d+ of message \d+ is`)
			client.fails(".")
		})
	}
}

// relay forwards one connection to a server, with one bit flipped in one
// direction, and returns its own address.
func relay(t *testing.T, address string, towardsServer bool) string {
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
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			client.Close()
			return
		}
		forwarders.Go(func() { forward(server, client, towardsServer) })
		forward(client, server, !towardsServer)
	})
	return listener.Addr().String()
}

func forward(to io.WriteCloser, from io.Reader, corrupt bool) {
	defer to.Close()
	if corrupt {
		from = &corrupter{source: from}
	}
	_, _ = io.Copy(to, from) // ends when either process does
}

// A corrupter flips one bit of payload, which it knows by a long run of bytes
// with their top bit set.
type corrupter struct {
	source io.Reader
	run    int
	done   bool
}

func (c *corrupter) Read(buffer []byte) (int, error) {
	n, err := c.source.Read(buffer)
	for i := 0; i < n && !c.done; i++ {
		if c.run++; buffer[i] < 0x80 {
			c.run = 0
		}
		if c.run == 500 {
			buffer[i] ^= 1
			c.done = true
		}
	}
	return n, err
}
