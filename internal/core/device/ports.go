package device

import "sync"

// Ports counts the users of each port.
type Ports struct {
	mu    sync.Mutex
	users map[uint16]int
}

// Add counts one more user of port.
func (p *Ports) Add(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == nil {
		p.users = map[uint16]int{}
	}
	p.users[port]++
}

// Remove undoes an Add.
func (p *Ports) Remove(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users[port]--; p.users[port] == 0 {
		delete(p.users, port)
	}
}

// Has reports whether port has a user.
func (p *Ports) Has(port uint16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.users[port] > 0
}
