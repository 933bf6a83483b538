//go:build linux

// Floor measures what the machine can do with no SDK in the way. The benchmark
// runs it as a server (-s) and a client (-c), and the client prints the figure.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/netif"
)

func main() {
	work := flag.String("work", "", "line, copy or socket")
	listen := flag.String("s", "", "be the server at this address")
	dial := flag.String("c", "", "be its client")
	flag.Parse()
	conn, err := connect(*listen, *dial)
	check(err)
	client := *dial != ""
	switch *work {
	case "line":
		cacheLine(conn, client)
	case "socket":
		socket(conn, client)
	case "copy":
		if client {
			copyRate()
		}
	default:
		log.Fatalf("there is no work %q", *work)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func connect(listen, dial string) (net.Conn, error) {
	if dial != "" {
		return new(net.Dialer).DialContext(context.Background(), "tcp", dial)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", listen)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.Accept()
}

// pingPong times send and await in turn, after a tenth as many to warm up.
func pingPong(client bool, count uint64, send, await func(round uint64)) {
	var start time.Time
	for round := uint64(1); round <= count+count/10; round++ {
		if round == count/10+1 {
			start = time.Now()
		}
		if client {
			send(round)
		}
		if await(round); !client {
			send(round)
		}
	}
	fmt.Printf(`{"latency_us":%g}`+"\n", time.Since(start).Seconds()*1e6/float64(2*count))
}

// cacheLine has each side store to a line that the other spins on.
func cacheLine(conn net.Conn, client bool) {
	var path string
	if client {
		_, err := fmt.Fscanln(conn, &path)
		check(err)
	} else {
		fd, err := unix.MemfdCreate("floor", 0)
		check(err)
		check(unix.Ftruncate(fd, 4096))
		path = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
		_, err = fmt.Fprintln(conn, path)
		check(err)
	}
	fd, err := unix.Open(path, unix.O_RDWR, 0)
	check(err)
	page, err := unix.Mmap(fd, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	check(err)
	mine, theirs := (*atomic.Uint64)(unsafe.Pointer(&page[0])), (*atomic.Uint64)(unsafe.Pointer(&page[2048]))
	if client {
		mine, theirs = theirs, mine
	}
	pingPong(client, 500_000, mine.Store, func(round uint64) {
		for theirs.Load() != round { //nolint:revive // spins
		}
	})
}

// socket passes 8 bytes to and fro, spinning on a socket that no poller watches.
func socket(conn net.Conn, client bool) {
	fd, err := netif.Adopt(conn)
	check(err)
	var message [8]byte
	spinOn := func(call uintptr) func(uint64) {
		return func(uint64) {
			for {
				n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&message)), uintptr(len(message)), 0, 0, 0)
				if errno == 0 && int(n) == len(message) {
					return
				} else if errno != unix.EAGAIN {
					log.Fatalf("moved %d bytes: %v", int(n), errno)
				}
			}
		}
	}
	pingPong(client, 30_000, spinOn(unix.SYS_SENDTO), spinOn(unix.SYS_RECVFROM))
}

func copyRate() {
	const size, count = 1 << 20, 10_000
	from, to := make([]byte, size), make([]byte, size)
	for i := range from {
		from[i], to[i] = byte(i), 1
	}
	start := time.Now()
	for range count {
		copy(to, from)
	}
	fmt.Printf(`{"bytes_per_sec":%g}`+"\n", size*count/time.Since(start).Seconds())
}
