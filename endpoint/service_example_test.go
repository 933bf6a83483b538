package endpoint_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	credits    = 16 // calls that one client may have under way
	maxMessage = 4096
)

// An echo service with credits. Many goroutines share one connection, each call has a
// deadline, and the client reconnects.
func Example_service() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	listener, err := endpoint.Listen("127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer listener.Close()
	go func() { _ = serve(ctx, listener) }() // It fails once the listener is closed.

	for range 2 {
		c, err := dialWithRetry(ctx, listener.Addr().String())
		if err != nil {
			log.Panic(err)
		}
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				request := fmt.Append(nil, "call ", i)
				if reply, err := c.call(ctx, request); err != nil || !bytes.Equal(reply, request) {
					fmt.Printf("%s: %q, %v\n", request, reply, err)
				}
			})
		}
		callers.Wait()

		c.conn.Close() // as a failure would end it
		_, err = c.call(ctx, []byte("too late"))
		fmt.Println("100 calls done; the next one fails:", err != nil)
	}
	// Output:
	// 100 calls done; the next one fails: true
	// 100 calls done; the next one fails: true
}

// newBuffer registers memory for one message. The endpoint's Close deregisters it.
func newBuffer(conn *endpoint.Endpoint) (nd.SGE, error) {
	buffer := make([]byte, maxMessage)
	region, err := conn.Register(buffer, nd.MRAllowLocalWrite)
	if err != nil {
		return nd.SGE{}, err
	}
	return region.SGE(buffer), nil
}

// fill copies data into a buffer, and returns the SGEs that send it.
func fill(buffer nd.SGE, data []byte) []nd.SGE {
	buffer.Buffer = buffer.Buffer[:copy(buffer.Buffer, data)]
	return []nd.SGE{buffer}
}

func serve(ctx context.Context, listener *endpoint.Listener) error {
	postReceives := func(conn *endpoint.Endpoint) ([]byte, error) {
		for range credits {
			inbox, err := newBuffer(conn)
			if err != nil {
				return nil, err
			}
			if err := conn.QueuePair().Receive(&inbox, []nd.SGE{inbox}); err != nil {
				return nil, err
			}
		}
		return nil, nil
	}
	for {
		conn, err := listener.Accept(ctx, endpoint.Config{Prepare: postReceives})
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			log.Print("a client has gone: ", echo(ctx, conn))
		}()
	}
}

// echo answers a client's requests in order, until the connection ends.
func echo(ctx context.Context, conn *endpoint.Endpoint) error {
	outbox, err := newBuffer(conn)
	if err != nil {
		return err
	}
	var requests []nd.Result // received, and not yet answered
	outboxIsFree := true
	for {
		result, err := conn.Wait(ctx)
		if err != nil {
			return err
		}
		if result.RequestType == nd.RequestTypeReceive {
			requests = append(requests, result)
		} else {
			outboxIsFree = true
		}
		if !outboxIsFree || len(requests) == 0 {
			continue
		}

		inbox := requests[0].RequestContext.(*nd.SGE)
		reply := fill(outbox, inbox.Buffer[:requests[0].BytesTransferred])
		requests, outboxIsFree = requests[1:], false
		// Post the Receive first, because the reply lets the client send again.
		if err := conn.QueuePair().Receive(inbox, []nd.SGE{*inbox}); err != nil {
			return err
		}
		if err := conn.QueuePair().Send(nil, reply, 0); err != nil {
			return err
		}
	}
}

// A slot is one credit, with the buffers of one call.
type slot struct {
	request, reply nd.SGE
	pending        int         // results that have yet to arrive
	answer         chan []byte // gets a copy of the reply
}

type client struct {
	conn    *endpoint.Endpoint
	free    chan *slot
	posting sync.Mutex    // keeps the Receives in the same order as the Sends
	ended   chan struct{} // closed once err is set
	err     error
}

func dial(ctx context.Context, address string) (*client, error) {
	conn, err := endpoint.Dial(ctx, address, endpoint.Config{})
	if err != nil {
		return nil, err
	}
	c := &client{conn: conn, free: make(chan *slot, credits), ended: make(chan struct{})}
	for range credits {
		s := new(slot)
		if s.request, err = newBuffer(conn); err == nil {
			s.reply, err = newBuffer(conn)
		}
		if err != nil {
			conn.Close()
			return nil, err
		}
		c.free <- s
	}
	go c.collect()
	return c, nil
}

// call may be used by any number of goroutines.
func (c *client) call(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) > maxMessage {
		return nil, fmt.Errorf("the request has %d bytes, above the limit of %d", len(request), maxMessage)
	}
	var s *slot
	select {
	case s = <-c.free:
	case <-c.ended:
		return nil, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	answer := make(chan []byte, 1)
	s.answer, s.pending = answer, 2

	c.posting.Lock()
	err := c.conn.QueuePair().Receive(s, []nd.SGE{s.reply})
	if err == nil {
		err = c.conn.QueuePair().Send(s, fill(s.request, request), 0)
	}
	c.posting.Unlock()
	if err != nil {
		c.conn.Close()
		return nil, err
	}

	select {
	case reply := <-answer:
		return reply, nil
	case <-c.ended:
		return nil, c.err
	case <-ctx.Done():
		return nil, ctx.Err() // The slot stays in use until collect has both results.
	}
}

// collect is the only goroutine that takes results.
func (c *client) collect() {
	defer c.conn.Close()
	for {
		result, err := c.conn.Wait(context.Background())
		if err != nil {
			c.err = err
			close(c.ended)
			return
		}
		s := result.RequestContext.(*slot)
		if result.RequestType == nd.RequestTypeReceive {
			s.answer <- bytes.Clone(s.reply.Buffer[:result.BytesTransferred])
		}
		if s.pending--; s.pending == 0 {
			c.free <- s
		}
	}
}

func dialWithRetry(ctx context.Context, address string) (*client, error) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		c, err := dial(attempt, address)
		cancel()
		if err == nil {
			return c, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, err
		}
	}
}
