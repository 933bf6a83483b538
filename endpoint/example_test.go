package endpoint_test

import (
	"context"
	"fmt"
	"log"

	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/nd"
)

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// The server describes its memory in its private data, and the client Reads a part.
func Example() {
	ctx := context.Background()
	listener := must(endpoint.Listen("127.0.0.1:0"))
	defer listener.Close()
	go func() {
		data := []byte("hello, remote memory")
		server := must(listener.Accept(ctx, endpoint.Config{Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
			return must(e.Register(data, nd.MRAllowRemoteRead)).Remote(data).MarshalBinary()
		}}))
		defer server.Close()
		check(server.Connector().NotifyDisconnect(ctx))
	}()

	client := must(endpoint.Dial(ctx, listener.Addr().String(), endpoint.Config{}))
	defer client.Close()
	var remote nd.RemoteBuffer
	check(remote.UnmarshalBinary(client.PeerData()))
	word, buffer := must(remote.Slice(7, 6)), make([]byte, 6)
	region := must(client.Register(buffer, nd.MRRDMAReadSink))
	check(client.QueuePair().Read(nil, []nd.SGE{region.SGE(buffer)}, word.Address, word.Token, 0))
	must(client.Wait(ctx))
	fmt.Printf("%s\n", buffer)
	// Output: remote
}
