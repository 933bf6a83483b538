package transfer

import (
	"io"
	"net"
	"sync"
	"testing"
)

// A proxy forwards TCP connections. It can hold back what the clients of some send, and deliver
// that later, even if they have closed meanwhile.
type proxy struct {
	address string
	running sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	flows   map[*flow]struct{}
}

type flow struct {
	client, server *net.TCPConn
	carried        int // bytes from the client
	pending        []byte
	hasEnded       bool // the client has closed
	holdsData      bool
	holdsEnd       bool
	done           chan struct{} // the server has closed
}

func newProxy(t *testing.T, server string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{address: listener.Addr().String(), flows: map[*flow]struct{}{}}
	p.changed.L = &p.mu
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", server); err == nil {
				p.forward(&flow{client: near.(*net.TCPConn), server: far.(*net.TCPConn), done: make(chan struct{})})
			} else {
				near.Close()
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		p.cut()
		p.release()
		p.running.Wait()
	})
	return p
}

func (p *proxy) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

func (p *proxy) forward(f *flow) {
	p.change(func() { p.flows[f] = struct{}{} })
	p.running.Go(func() {
		for buffer, err := make([]byte, 64*kib), error(nil); err == nil; {
			var n int
			n, err = f.client.Read(buffer)
			p.change(func() { f.pending, f.carried, f.hasEnded = append(f.pending, buffer[:n]...), f.carried+n, err != nil })
		}
	})
	p.running.Go(func() {
		_, _ = io.Copy(struct{ io.Writer }{f.client}, f.server) // Splicing would leave pipes in a pool.
		_, _ = io.Copy(io.Discard, f.server)                    // A reset would keep the server from what is held.
		f.client.Close()
		close(f.done)
	})
	p.running.Go(func() {
		for data := p.next(f); data != nil; data = p.next(f) {
			_, _ = f.server.Write(data) // The server may have closed.
		}
		_ = f.server.CloseWrite()
		<-f.done
		f.server.Close()
		p.change(func() { delete(p.flows, f) })
	})
}

// next returns what to give the server, or nil for the end.
func (p *proxy) next(f *flow) (data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for f.holdsData || f.pending == nil && (!f.hasEnded || f.holdsEnd) {
		p.changed.Wait()
	}
	data, f.pending = f.pending, nil
	return data
}

// hold holds the data of the present connections that have carried at least so many bytes,
// and the end of all.
func (p *proxy) hold(carried int) {
	p.change(func() {
		for f := range p.flows {
			f.holdsData, f.holdsEnd = f.carried >= carried, true
		}
	})
}

func (p *proxy) held() (bytes int) {
	p.change(func() {
		for f := range p.flows {
			if f.holdsData {
				bytes += len(f.pending)
			}
		}
	})
	return bytes
}

// release returns the connections that were held.
func (p *proxy) release() (held []*flow) {
	p.change(func() {
		for f := range p.flows {
			if f.holdsData {
				held = append(held, f)
			}
			f.holdsData, f.holdsEnd = false, false
		}
	})
	return held
}

// cut ends the present connections, and loses what is on its way.
func (p *proxy) cut() {
	p.change(func() {
		for f := range p.flows {
			f.client.Close()
			f.server.Close()
		}
	})
}
