// Netbench measures a net.Conn between two processes on loopback, and prints one
// JSON object. Every transport runs the same code.
//
//	netbench -transport tcp|unix|default|shm|iwarp|ibv -work WORK [-cpus 0,1]
//
//	roundtrip  latency_us: the mean time for 64 bytes to go there and back
//	stream     bytes_per_sec: 256 KiB Writes, until the reader confirms the last
//	idle       cpu_percent of one core, and heap_bytes_per_conn, both for the two
//	           processes together, with a Read blocked at each end of 1,000 connections
//	churn      cpu_us of the two processes together, and latency_us, for a Dial, one
//	           round trip and a Close, while no other connection is open
//	many       for each of -connections: setup_us, the time of a Dial and one echo of
//	           -size; bytes_per_end, the growth in resident size after idling for -time;
//	           and close_cpu_us, of the two processes together
//	calls      for -connections that each have a goroutine at both ends, and echo messages of
//	           -size or else of 64 B to 64 KiB: calls_per_sec, median_us, p99_us, cpu_us of
//	           both processes for a call, least_over_most of the connections' counts, and
//	           server_bytes, the server's proportional set size
//	endpoints  the same through package endpoint, with a Wait for each connection
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/ndnet"
)

var (
	transport   = flag.String("transport", "tcp", "tcp, unix, or ndnet on a provider or with its default")
	host        = flag.String("host", "127.0.0.1", "the server's address, which is one of this host's")
	workName    = flag.String("work", "roundtrip", "roundtrip, stream, idle, churn, many, calls or endpoints")
	cpus        = flag.String("cpus", "", "pin the server and the client to these two processors, such as 0,1")
	size        = flag.Int("size", 0, "bytes in a Write, instead of the work's own")
	duration    = flag.Duration("time", 500*time.Millisecond, "how long to measure")
	connections = flag.Int("connections", 300, "how many the last three works open")
	callRate    = flag.Float64("rate", 0, "calls a second in all, at random times; 0 for as many as possible")
	role        = flag.String("role", "", "internal: \"server\", or the address for a client")
)

// patience turns a hang into a failure.
const patience = 2 * time.Minute

func main() {
	flag.Parse()
	w, known := works[*workName]
	if !known || flag.NArg() > 0 || *size < 0 || *connections < 1 || *cpus != "" && strings.Count(*cpus, ",") != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if *size == 0 {
		*size = w.size
	}
	var err error
	switch *role {
	case "":
		err = runBoth()
	case "server":
		err = runServer(w)
	default:
		err = runClient(w, *role)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "netbench:", err)
		os.Exit(1)
	}
}

func runBoth() error {
	ctx, cancel := context.WithTimeout(context.Background(), *duration+patience)
	defer cancel()
	serverCPU, clientCPU, _ := strings.Cut(*cpus, ",")
	server := command(ctx, "server", serverCPU)
	output, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	address, err := bufio.NewReader(output).ReadString('\n')
	if err == nil {
		client := command(ctx, strings.TrimSpace(address), clientCPU)
		client.Stdout = os.Stdout
		err = client.Run()
	}
	if err != nil {
		cancel()
	}
	return errors.Join(err, server.Wait())
}

// command runs this program in a role. Pinning it from its start, with taskset,
// covers all of its threads and sets GOMAXPROCS.
func command(ctx context.Context, role, cpu string) *exec.Cmd {
	line := append(slices.Clone(os.Args), "-role", role)
	if cpu != "" {
		line = append([]string{"taskset", "-c", cpu}, line...)
	}
	c := exec.CommandContext(ctx, line[0], line[1:]...)
	c.Stderr = os.Stderr
	return c
}

// provider returns the provider that the transport names, if any.
func provider() string { return strings.TrimPrefix(*transport, "default") }

func runServer(w work) error {
	if *workName == "endpoints" {
		return serveEndpoints()
	}
	listen, network, address := (&ndnet.ListenConfig{Provider: provider()}).Listen, "tcp", *host+":0"
	config := new(net.ListenConfig)
	config.SetMultipathTCP(false)
	switch *transport {
	case "tcp":
		listen = config.Listen
	case "unix":
		listen, network, address = config.Listen, "unix", fmt.Sprint("@netbench-", os.Getpid())
	}
	listener, err := listen(context.Background(), network, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	fmt.Println(listener.Addr())
	return w.server(listener)
}

func runClient(w work, address string) (err error) {
	dial, network := (&ndnet.Dialer{Provider: provider()}).DialContext, "tcp"
	if *transport == "tcp" || *transport == "unix" {
		dial, network = new(net.Dialer).DialContext, *transport
	}
	var figures figures
	if *workName == "endpoints" {
		figures, err = callEndpoints(address)
	} else {
		figures, err = w.client(func() (net.Conn, error) { return dial(context.Background(), network, address) })
	}
	if err != nil {
		return err
	}
	figures["transport"], figures["work"] = *transport, *workName
	return json.NewEncoder(os.Stdout).Encode(figures)
}

func withConns(count int, connect func() (net.Conn, error), use func([]net.Conn) error) error {
	conns := make([]net.Conn, count)
	for i := range conns {
		conn, err := connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		conns[i] = conn
	}
	return use(conns)
}
