// This program is a user's: it lives in a module of its own.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/netdirect-go/netdirect/ndnet"
)

func main() {
	listener, err := ndnet.Listen("127.0.0.1:0")
	check(err)
	client, err := ndnet.Dial(context.Background(), listener.Addr().String())
	check(err)
	_, err = fmt.Fprint(client, "it works")
	check(err)
	check(client.Close())
	server, err := listener.Accept()
	check(err)
	_, err = io.Copy(os.Stdout, server)
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
