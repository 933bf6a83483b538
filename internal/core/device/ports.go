package device

import "sync"

// Ports counts the listeners on each port. Several may have one port, on different addresses.
type Ports struct {
	mu        sync.Mutex // guards listeners
	listeners map[uint16]int
}

// Add counts one more listener on port.
func (p *Ports) Add(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeners == nil {
		p.listeners = map[uint16]int{}
	}
	p.listeners[port]++
}

// Remove undoes an Add.
func (p *Ports) Remove(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners[port]--
	if p.listeners[port] == 0 {
		delete(p.listeners, port)
	}
}

// Has reports whether port has a listener.
func (p *Ports) Has(port uint16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listeners[port] > 0
}
