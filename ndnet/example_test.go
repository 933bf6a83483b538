package ndnet_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/netdirect-go/netdirect/ndnet"
)

// An echo server and its client.
func Example() {
	listener, err := ndnet.Listen("localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		defer conn.Close()
		if _, err := io.Copy(conn, conn); err != nil {
			log.Print(err)
		}
	}()

	conn, err := ndnet.Dial(context.Background(), listener.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "hello over RDMA")
	if err := conn.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		log.Panic(err)
	}
	answer, err := io.ReadAll(conn)
	fmt.Println(string(answer), err)
	// Output: hello over RDMA <nil>
}

// net/http needs only the listener and the dial function.
func ExampleDialer() {
	listener, err := ndnet.Listen("localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "you asked for ", r.URL.Path)
	})}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // it ends with Close

	client := &http.Client{Transport: &http.Transport{DialContext: new(ndnet.Dialer).DialContext}}
	defer client.CloseIdleConnections()
	response, err := client.Get("http://" + listener.Addr().String() + "/rdma")
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fmt.Println(string(body), err)
	// Output: you asked for /rdma <nil>
}

// Both ends name iwarp here, which loopback would otherwise get only where there is no shm.
func ExampleListenConfig() {
	ctx := context.Background()
	config := ndnet.ListenConfig{Provider: "iwarp"}
	listener, err := config.Listen(ctx, "tcp4", "localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	dialer := ndnet.Dialer{Provider: "iwarp"}
	conn, err := dialer.DialContext(ctx, "tcp4", listener.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(conn.RemoteAddr().String() == listener.Addr().String(), conn.Close())
	// Output: true <nil>
}
