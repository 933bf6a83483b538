// Hello sends one message. Run it without arguments, and then with "client".
// For two hosts, set HELLO_ADDRESS to the server's host:port on both.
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
	ctx, address := context.Background(), cmp.Or(os.Getenv("HELLO_ADDRESS"), "127.0.0.1:18515")
	buffer := make([]byte, 64)
	var e *endpoint.Endpoint
	if len(os.Args) > 1 {
		e = must(endpoint.Dial(ctx, address, endpoint.Config{}))
		message := buffer[:copy(buffer, "hello")]
		must(0, e.QueuePair().Send(nil, []nd.SGE{must(e.Register(buffer, 0)).SGE(message)}, 0))
	} else {
		e = must(must(endpoint.Listen(address)).Accept(ctx, endpoint.Config{Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
			return nil, e.QueuePair().Receive(nil, []nd.SGE{must(e.Register(buffer, nd.MRAllowLocalWrite)).SGE(buffer)})
		}}))
	}
	defer e.Close()
	result := must(e.Wait(ctx))
	fmt.Printf("%v on %s: %q\n", result.RequestType, e.Adapter().Provider(), buffer[:result.BytesTransferred])
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
