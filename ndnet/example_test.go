package ndnet_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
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
	var dialer ndnet.Dialer
	listener, err := ndnet.Listen("localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "you asked for ", r.URL.Path)
	})}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // it ends with Close

	client := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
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

// One port serves ndnet's clients and everybody else's, such as a health probe.
func ExampleListenConfig_acceptTCP() {
	config := ndnet.ListenConfig{AcceptTCP: true}
	listener, err := config.Listen(context.Background(), "tcp", "localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				fmt.Println("a client on", ndnet.ProviderOf(conn))
			}
		},
	}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // it ends with Close

	dialer := ndnet.Dialer{Provider: "iwarp"}
	for _, transport := range []*http.Transport{{}, {DialContext: dialer.DialContext}} {
		response, err := (&http.Client{Transport: transport}).Get("http://" + listener.Addr().String() + "/healthz")
		if err != nil {
			log.Panic(err)
		}
		response.Body.Close()
		transport.CloseIdleConnections()
	}
	// Output:
	// a client on tcp
	// a client on iwarp
}

// A client can go ahead of servers that know nothing of ndnet.
func ExampleDialer_fallbackTCP() {
	listener, err := net.Listen("tcp", "localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()

	dialer := ndnet.Dialer{FallbackTCP: true}
	conn, err := dialer.DialContext(context.Background(), "tcp", listener.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	fmt.Println(ndnet.ProviderOf(conn))
	// Output: tcp
}

// The logger hears of connections that fail, and of devices that a wildcard leaves out.
func ExampleListenConfig_options() {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	config := ndnet.ListenConfig{
		Options: []adapter.Option{adapter.WithLogger(logger), adapter.WithKeepAlive(10 * time.Second)},
	}
	listener, err := config.Listen(context.Background(), "tcp", "localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Close())
	// Output: <nil>
}
