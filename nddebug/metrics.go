package nddebug

import (
	"bufio"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
)

// This file writes version 0.0.4 of Prometheus's text format. That takes a few lines, and
// Prometheus's client library would add protobuf and several megabytes to each program.

// An emit writes one sample, with its labels as pairs of a name and a value.
type emit func(value any, labels ...any)

// A family is a metric. It is a counter if its name ends in _total, and otherwise a gauge.
type family[T any] struct {
	name, help string
	samples    func(*T, emit)
}

var adapterFamilies = []family[adapter]{
	{"info", "An open adapter.", func(a *adapter, emit emit) {
		emit(1, "provider", a.Provider, "address", a.Address, "device", a.Device, "port", unlessZero(a.Port), "error", a.Error)
	}},
	{"queue_pairs", "Queue pairs that are not closed, by state.", func(a *adapter, emit emit) {
		for state := range nd.StateEnded + 1 {
			emit(a.QueuePairs[state.String()], "state", state)
		}
	}},
	{"stalled_seconds", "The longest stall among the adapter's connections.", func(a *adapter, emit emit) { emit(a.Stalled) }},
	{"sent_messages_total", "Messages that a software provider has sent.", counter(nd.CounterMessagesSent)},
	{"received_messages_total", "Messages that a software provider has received.", counter(nd.CounterMessagesReceived)},
	{"sent_bytes_total", "Payload that a software provider has sent.", counter(nd.CounterBytesSent)},
	{"received_bytes_total", "Payload that a software provider has received.", counter(nd.CounterBytesReceived)},
	{"connection_errors_total", "Connections of a software provider that a failure has ended.", counter(nd.CounterConnectionErrors)},
}

func counter(name nd.Counter) func(*adapter, emit) {
	return func(a *adapter, emit emit) {
		if value, ok := a.Counters[name]; ok {
			emit(value)
		}
	}
}

var portFamilies = []family[port]{
	{"active", "1 if the port of a device is active, and otherwise 0.", func(p *port, emit emit) { emit(oneIf(p.isActive)) }},
	{"statistic_total", "The port's counters for all of its users, with the kernel's names and units.", func(p *port, emit emit) {
		for _, name := range slices.Sorted(maps.Keys(p.Counters)) {
			emit(p.Counters[name], "name", name)
		}
	}},
}

var connectionFamilies = []family[connection]{
	{"info", "A queue pair that is not closed.", func(c *connection, emit emit) {
		emit(1, "state", c.State, "error", c.Error, "local", c.Local, "peer", c.Peer, "number", unlessZero(c.Number), "owner", c.Owner, "label", c.Label)
	}},
	{"stalled_seconds", "How long the oldest initiator request, or a message that lacks a Receive, has made no progress.",
		func(c *connection, emit emit) { emit(c.Stalled) }},
	{"receive_idle_seconds", "How long Receives have been outstanding without one finishing.", func(c *connection, emit emit) { emit(c.ReceiveIdle) }},
	{"waits", "1 for each thing that the connection waits for.", func(c *connection, emit emit) {
		for _, reason := range c.WaitsFor {
			emit(1, "for", reason)
		}
	}},
	{"oldest_request", "1 for the type of the oldest outstanding initiator request.", func(c *connection, emit emit) {
		if c.Oldest != "" {
			emit(1, "type", c.Oldest)
		}
	}},
	{"queue_depth", "Requests that a queue holds.", eachQueue(func(q workQueue) any { return q.Depth })},
	{"outstanding_requests", "Requests that are posted and have not finished.", eachQueue(func(q workQueue) any { return q.Outstanding })},
	{"waiting_results", "Results that the program has yet to take.", eachQueue(func(q workQueue) any { return q.Results })},
	{"finished_requests_total", "Requests that have succeeded, failed or been canceled.", eachQueue(func(q workQueue) any { return q.Finished })},
	{"queue_full_total", "Posts that found the queue full.", eachQueue(func(q workQueue) any { return q.Full })},
	{"late_receives_total", "Messages that found no Receive on a software provider.", func(c *connection, emit emit) {
		if c.LateReceives != nil {
			emit(*c.LateReceives)
		}
	}},
}

var peerFamilies = []family[peer]{
	{"info", "A peer of package transfer that is not closed.", func(p *peer, emit emit) { emit(1, "label", p.Label) }},
	{"down_seconds", "How long the peer has had no rail that is up.", func(p *peer, emit emit) { emit(p.Down) }},
	{"rail_up", "1 if a rail is up, and 0 if it has failed.", func(p *peer, emit emit) {
		for _, r := range p.Rails {
			emit(oneIf(r.Up), "rail", r.Number, "remote", r.Remote)
		}
	}},
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func eachQueue(valueOf func(workQueue) any) func(*connection, emit) {
	return func(c *connection, emit emit) {
		emit(valueOf(c.Initiator), "queue", "initiator")
		if c.Receive.Shared {
			emit(valueOf(c.Receive), "queue", "shared_receive")
		} else {
			emit(valueOf(c.Receive), "queue", "receive")
		}
	}
}

func writeMetrics(w *bufio.Writer, s *snapshot) {
	writeFamilies(w, "netdirect_adapter_", adapterFamilies, s.Adapters, func(a *adapter) []any { return []any{"adapter", a.ID} })
	writeFamilies(w, "netdirect_port_", portFamilies, s.Ports, func(p *port) []any { return []any{"device", p.Device, "port", p.Number} })
	writeFamilies(w, "netdirect_connection_", connectionFamilies, s.Connections,
		func(c *connection) []any { return []any{"adapter", c.Adapter, "connection", c.ID} })
	writeFamilies(w, "netdirect_peer_", peerFamilies, s.Peers, func(p *peer) []any { return []any{"peer", p.ID, "owner", p.Owner, "side", p.Side} })
}

// writeFamilies gives each sample the labels that identify its item, before its own.
func writeFamilies[T any](w *bufio.Writer, prefix string, families []family[T], items []T, identify func(*T) []any) {
	for _, f := range families {
		name, kind := prefix+f.name, "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, f.help, kind)
		for i := range items {
			f.samples(&items[i], func(value any, labels ...any) {
				writeSample(w, name, append(identify(&items[i]), labels...), value)
			})
		}
	}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// writeSample leaves out empty labels, which Prometheus would drop. The first is never empty.
func writeSample(w *bufio.Writer, name string, labels []any, value any) {
	fmt.Fprint(w, name)
	separator := "{"
	for pair := range slices.Chunk(labels, 2) {
		if text := fmt.Sprint(pair[1]); text != "" {
			fmt.Fprintf(w, `%s%s="%s"`, separator, pair[0], labelEscapes.Replace(text))
			separator = ","
		}
	}
	fmt.Fprintf(w, "} %v\n", value)
}
