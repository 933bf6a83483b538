package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
)

// The server offers its memory, and the client Reads a part of it.
func Example() {
	ctx := context.Background()
	listener, err := endpoint.Listen("127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer listener.Close()
	served := make(chan error)
	go func() { served <- offer(ctx, listener, []byte("hello, remote memory")) }()

	conn, err := endpoint.Dial(ctx, listener.Addr().String(), endpoint.Config{})
	if err != nil {
		log.Panic(err)
	}
	word := make([]byte, 6)
	if err := readAt(ctx, conn, word, 7); err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s\n", word)
	if err := errors.Join(conn.Close(), <-served); err != nil {
		log.Panic(err)
	}
	// Output: remote
}

// offer lets one client Read data, and returns when that client has left.
func offer(ctx context.Context, listener *endpoint.Listener, data []byte) error {
	prepare := func(conn *endpoint.Endpoint) ([]byte, error) {
		region, err := conn.Register(data, nd.MRAllowRemoteRead)
		if err != nil {
			return nil, err
		}
		return region.Remote(data).MarshalBinary()
	}
	conn, err := listener.Accept(ctx, endpoint.Config{Prepare: prepare})
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Connector().NotifyDisconnect(ctx)
}

// readAt fills buffer from the memory that the server has offered.
func readAt(ctx context.Context, conn *endpoint.Endpoint, buffer []byte, offset int) error {
	var remote nd.RemoteBuffer
	if err := remote.UnmarshalBinary(conn.PeerData()); err != nil {
		return err
	}
	part, err := remote.Slice(offset, len(buffer))
	if err != nil {
		return err
	}
	region, err := conn.Register(buffer, nd.MRAllowLocalWrite|nd.MRRDMAReadSink)
	if err != nil {
		return err
	}
	err = conn.QueuePair().Read(nil, []nd.SGE{region.SGE(buffer)}, part.Address, part.Token, 0)
	if err != nil {
		return err
	}
	_, err = conn.Wait(ctx)
	return err
}

// The client sends one message.
func Example_message() {
	ctx := context.Background()
	listener, err := endpoint.Listen("127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer listener.Close()
	served := make(chan error)
	go func() { served <- printMessage(ctx, listener) }()
	if err := errors.Join(sendMessage(ctx, listener.Addr().String(), []byte("hello")), <-served); err != nil {
		log.Panic(err)
	}
	// Output: hello
}

func printMessage(ctx context.Context, listener *endpoint.Listener) error {
	prepare := func(conn *endpoint.Endpoint) ([]byte, error) {
		inbox := make([]byte, 4096)
		region, err := conn.Register(inbox, nd.MRAllowLocalWrite)
		if err != nil {
			return nil, err
		}
		return nil, conn.QueuePair().Receive(&inbox, []nd.SGE{region.SGE(inbox)})
	}
	conn, err := listener.Accept(ctx, endpoint.Config{Prepare: prepare})
	if err != nil {
		return err
	}
	defer conn.Close()

	result, err := conn.Wait(ctx)
	if err != nil {
		return err
	}
	inbox := *result.RequestContext.(*[]byte)
	fmt.Printf("%s\n", inbox[:result.BytesTransferred])
	return nil
}

func sendMessage(ctx context.Context, address string, message []byte) error {
	conn, err := endpoint.Dial(ctx, address, endpoint.Config{})
	if err != nil {
		return err
	}
	defer conn.Close()

	region, err := conn.Register(message, 0)
	if err != nil {
		return err
	}
	if err := conn.QueuePair().Send(nil, []nd.SGE{region.SGE(message)}, 0); err != nil {
		return err
	}
	_, err = conn.Wait(ctx)
	return err
}

// A deadline leaves the connection usable. Nothing is outstanding here, so no result comes.
func ExampleEndpoint_Wait() {
	listener, err := endpoint.Listen("127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	defer listener.Close()
	served := make(chan error)
	go func() { served <- offer(context.Background(), listener, make([]byte, 8)) }()
	conn, err := endpoint.Dial(context.Background(), listener.Addr().String(), endpoint.Config{})
	if err != nil {
		log.Panic(err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	result, err := conn.Wait(ctx)
	switch {
	case err == nil:
		fmt.Println("finished:", result.RequestType)
	case errors.Is(err, context.DeadlineExceeded):
		fmt.Println("still connected; wait again, or close")
	case errors.Is(err, nd.ConnectionDisconnected):
		fmt.Println("one side has disconnected")
	default:
		fmt.Println("the connection has failed:", err)
	}

	if err := errors.Join(conn.Close(), <-served); err != nil {
		log.Panic(err)
	}
	// Output: still connected; wait again, or close
}
