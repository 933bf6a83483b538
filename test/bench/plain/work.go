package main

// A work is what the two ends do in a round. The client's part returns once the
// server has everything.
type work struct {
	client, server func(*endpoint, round)
	messages       int  // in one iteration
	needsTarget    bool // the client Writes
}

var works = map[string]work{
	"latency": {client: ping, server: pong, messages: 2},
	"send":    {client: streamSends, server: receiveSends, messages: 1},
	"write":   {client: streamWrites, server: confirmWrites, messages: 1, needsTarget: true},
}

func ping(e *endpoint, r round) {
	for range r.iterations {
		e.send(r.size)
		e.receive(1, r.size)
	}
}

func pong(e *endpoint, r round) {
	for range r.iterations {
		e.receive(1, r.size)
		e.send(r.size)
	}
}

func streamSends(e *endpoint, r round) {
	for range r.iterations {
		e.send(r.size)
	}
	e.receive(1, 0)
}

func receiveSends(e *endpoint, r round) {
	e.receive(r.iterations, r.size)
	e.send(0)
}

// streamWrites ends with a Send, which arrives after the data of the Writes.
func streamWrites(e *endpoint, r round) {
	for range r.iterations {
		e.write(r.size)
	}
	e.send(0)
	e.receive(1, 0)
}

func confirmWrites(e *endpoint, _ round) {
	e.receive(1, 0)
	e.send(0)
}
