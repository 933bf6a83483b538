// Hello is the README's first program: a client Reads a server's memory, and Writes to it.
// Run it without arguments, and then with "client". For two hosts, set HELLO_ADDRESS to
// the server's host:port on both.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
)

func main() {
	run := server
	if len(os.Args) > 1 {
		run = client
	}
	address := cmp.Or(os.Getenv("HELLO_ADDRESS"), "127.0.0.1:18515")
	if err := run(context.Background(), address); err != nil {
		log.Fatal(err)
	}
}

func server(ctx context.Context, address string) error {
	listener, err := endpoint.Listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()

	memory := []byte("hello from the server")
	prepare := func(conn *endpoint.Endpoint) ([]byte, error) {
		region, err := conn.Register(memory, nd.MRAllowRemoteRead|nd.MRAllowRemoteWrite)
		if err != nil {
			return nil, err
		}
		// Be ready for the client's empty Send. The nils mean no request context and no buffer.
		if err := conn.QueuePair().Receive(nil, nil); err != nil {
			return nil, err
		}
		return region.Remote(memory).MarshalBinary() // tells the client where the memory is
	}
	conn, err := listener.Accept(ctx, endpoint.Config{Prepare: prepare})
	if err != nil {
		return err
	}
	defer conn.Close()

	if _, err := conn.Wait(ctx); err != nil {
		return err
	}
	fmt.Printf("the client wrote %q\n", memory)
	return nil
}

func client(ctx context.Context, address string) error {
	conn, err := endpoint.Dial(ctx, address, endpoint.Config{})
	if err != nil {
		return err
	}
	defer conn.Close()

	var remote nd.RemoteBuffer
	if err := remote.UnmarshalBinary(conn.PeerData()); err != nil {
		return err
	}
	buffer := make([]byte, remote.Length)
	region, err := conn.Register(buffer, nd.MRAllowLocalWrite|nd.MRRDMAReadSink) // a Read may fill it
	if err != nil {
		return err
	}
	pair := conn.QueuePair()            // takes the requests
	sge := []nd.SGE{region.SGE(buffer)} // scatter/gather entries: a request's local memory

	// Read the server's memory. Wait returns when the data is here.
	if err := pair.Read(nil, sge, remote.Address, remote.Token, 0); err != nil {
		return err
	}
	if _, err := conn.Wait(ctx); err != nil {
		return err
	}
	fmt.Printf("read %q over %s\n", buffer, conn.Adapter().Provider())

	// Write to it. With OpSilentSuccess, there is no result to wait for unless the Write fails.
	copy(buffer, "hello from the client")
	if err := pair.Write(nil, sge, remote.Address, remote.Token, nd.OpSilentSuccess); err != nil {
		return err
	}
	// The server does not see a Write happen, so tell it with an empty Send.
	if err := pair.Send(nil, nil, 0); err != nil {
		return err
	}
	_, err = conn.Wait(ctx)
	return err
}
