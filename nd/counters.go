package nd

// Counters are running totals by name. What an adapter does not count is absent,
// not 0.
//
// A software provider has the constants below, for one open adapter. A device has
// its port's counters, under the kernel's names and in the kernel's units, for
// all of its users. If its driver keeps none, it has those of its network
// interface, with "netdev_" before each name.
type Counters map[Counter]uint64

// A Counter names a running total.
type Counter string

// The counters of the software providers. A message is a Send, a Write, or the
// response to a Read; bytes are its payload.
const (
	CounterMessagesSent     Counter = "messages_sent"
	CounterMessagesReceived Counter = "messages_received"
	CounterBytesSent        Counter = "bytes_sent"
	CounterBytesReceived    Counter = "bytes_received"
	CounterConnectionErrors Counter = "connection_errors" // connections that a failure ended
)
