// Netbench measures a net.Conn between two processes on loopback, and prints one
// JSON object. Every transport runs the same code.
//
//	netbench -transport tcp|shm|iwarp -work WORK [-cpus 0,1]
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
	transport   = flag.String("transport", "tcp", "tcp, or ndnet on the provider shm or iwarp")
	workName    = flag.String("work", "roundtrip", "roundtrip, stream, idle, churn or many")
	cpus        = flag.String("cpus", "", "pin the server and the client to these two processors, such as 0,1")
	size        = flag.Int("size", 0, "bytes in a Write, instead of the work's own")
	duration    = flag.Duration("time", 500*time.Millisecond, "how long to measure")
	connections = flag.Int("connections", 300, "how many the work \"many\" opens")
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

func runServer(w work) error {
	listen := (&ndnet.ListenConfig{Provider: *transport}).Listen
	if *transport == "tcp" {
		config := new(net.ListenConfig)
		config.SetMultipathTCP(false)
		listen = config.Listen
	}
	listener, err := listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	fmt.Println(listener.Addr())
	return w.server(listener)
}

func runClient(w work, address string) error {
	dial := (&ndnet.Dialer{Provider: *transport}).DialContext
	if *transport == "tcp" {
		dial = new(net.Dialer).DialContext
	}
	figures, err := w.client(func() (net.Conn, error) { return dial(context.Background(), "tcp", address) })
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
