package transfer

import (
	"context"
	"encoding/json"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// A request is what the client says on the control connection. The server answers each
// with a status, but for Goodbye, after which it disconnects.
type request struct {
	Start    *Round        `json:",omitempty"`
	Patience time.Duration // how long the answer may wait for the server's initiators to finish
	Goodbye  bool
}

// A status tells how the current round stands at the server.
type status struct {
	Completed int     // iterations of its initiators so far
	Done      bool    // they have finished, or there are none
	Tallies   []tally // theirs, if Done
	Load      float64 // of its process
}

// controlMessageSize is enough for a status with maxPairs tallies.
const controlMessageSize = 16 << 10

// A control connection carries JSON. The ends take turns, so each needs one
// buffer for either direction. It always sleeps while it waits.
type control struct {
	*session.Session
	memory session.Memory // the inbound message, and then the outbound one
}

func (s *side) newControl() (*control, error) {
	c := &control{Session: s.newSession(session.Config{SGEs: 1, Blocking: true})}
	var err error
	c.memory, err = c.Register(2*controlMessageSize, nd.MRAllowLocalWrite)
	return c, err
}

func (c *control) terms() session.Terms {
	return session.Terms{Receives: 1, Requests: 4, PostReceives: c.postReceive}
}

func (c *control) postReceive() error {
	return c.QP.Receive(nil, c.memory.SGEs(0, controlMessageSize, 1))
}

func (c *control) send(message any) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	n := copy(c.memory.Bytes[controlMessageSize:], text)
	return c.QP.Send(nil, c.memory.SGEs(controlMessageSize, n, 1), 0)
}

func (c *control) receive(ctx context.Context, message any) error {
	result, err := c.Await(ctx, nd.RequestTypeReceive)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(c.memory.Bytes[:result.BytesTransferred], message); err != nil {
		return cli.Errorf(nd.DataError, "the peer's control message is malformed: %q", err)
	}
	return c.postReceive()
}

func (c *control) ask(ctx context.Context, r request) (answer status, err error) {
	if err = c.send(r); err == nil {
		err = c.receive(ctx, &answer)
	}
	return answer, err
}
