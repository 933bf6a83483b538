package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The works of this file open and close connections while the clock runs. On each,
// the client sends requests: a 32-bit number, and that many bytes to be echoed.
// Numbers below 1 are commands.
const (
	askUsage  = 0
	askResult = -1 // askUsage, and then the server ends
)

// settleTime lets both processes finish what a Close has left to the background.
const settleTime = 50 * time.Millisecond

// A usage is what a process has spent so far, and what it holds.
type usage struct {
	CPU          time.Duration
	Resident     int64 // shared pages count in full, and the kernel's sockets not at all
	Proportional int64 // likewise, but a page that two processes share counts half
}

// currentUsage disturbs the process as little as it can. What the system does not tell is 0.
func currentUsage() (u usage) {
	u.CPU, _ = cpuTime()
	rollup, _ := os.ReadFile("/proc/self/smaps_rollup")
	if _, rest, found := strings.Cut(string(rollup), "\nPss:"); found {
		_, _ = fmt.Sscan(rest, &u.Proportional)
	}
	u.Proportional <<= 10
	return u
}

// collecting is the CPU time that ownUsage has spent on garbage, which it leaves out.
var collecting atomic.Int64

func ownUsage() (u usage, err error) {
	before, err := cpuTime()
	if err != nil {
		return u, err
	}
	runtime.GC() // with the next, this empties every sync.Pool
	debug.FreeOSMemory()
	after, err := cpuTime()
	if err != nil {
		return u, err
	}
	u.CPU = after - time.Duration(collecting.Add(int64(after-before)))
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), new(int), &u.Resident)
	}
	u.Resident *= int64(os.Getpagesize())
	return u, err
}

// usageOfBoth adds up the client and the server.
func usageOfBoth(dial dialFunc, command int32) (usage, error) {
	client, err := ownUsage()
	if err != nil {
		return usage{}, err
	}
	conn, err := dial()
	if err != nil {
		return usage{}, err
	}
	var server usage
	err = errors.Join(binary.Write(conn, binary.LittleEndian, command), binary.Read(conn, binary.LittleEndian, &server), conn.Close())
	return usage{CPU: client.CPU + server.CPU, Resident: client.Resident + server.Resident}, err
}

// serveRequests gives each connection a goroutine, as servers do.
func serveRequests(listener net.Listener) error {
	finished := make(chan error, 1)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				finished <- err
				return
			}
			go func() {
				if last, err := answer(conn); last || err != nil {
					finished <- err
				}
			}()
		}
	}()
	return <-finished
}

var echoBuffers = sync.Pool{New: func() any {
	buffer := make([]byte, *size)
	return &buffer
}}

// answer serves conn until the client closes it.
func answer(conn net.Conn) (last bool, err error) {
	defer conn.Close()
	for err == nil {
		var request int32
		switch err = binary.Read(conn, binary.LittleEndian, &request); {
		case errors.Is(err, io.EOF):
			return last, nil
		case err != nil:
		case request > 0:
			buffer := echoBuffers.Get().(*[]byte)
			if _, err = io.ReadFull(conn, (*buffer)[:request]); err == nil {
				_, err = conn.Write((*buffer)[:request])
			}
			echoBuffers.Put(buffer)
		default:
			var used usage
			if used, err = ownUsage(); err == nil {
				err = binary.Write(conn, binary.LittleEndian, used)
			}
			last = request == askResult
		}
	}
	return last, err
}

func newEchoRequest() []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(*size)), make([]byte, *size)...)
}

func dialAndEcho(dial dialFunc, request []byte) (net.Conn, error) {
	conn, err := dial()
	if err == nil {
		_, err = conn.Write(request)
	}
	if err == nil {
		_, err = io.ReadFull(conn, request[len(request)-*size:])
	}
	return conn, err
}

func churn(dial dialFunc) (figures, error) {
	request, cycles := newEchoRequest(), 0
	before, err := usageOfBoth(dial, askUsage)
	if err != nil {
		return nil, err
	}
	count, start, err := repeat(func() error {
		conn, err := dialAndEcho(dial, request)
		if cycles++; err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return nil, err
	}
	elapsed := time.Since(start)
	after, err := usageOfBoth(dial, askResult)
	return figures{"iterations": count, "latency_us": microseconds(elapsed, count), "cpu_us": microseconds(after.CPU-before.CPU, cycles)}, err
}

func many(dial dialFunc) (figures, error) {
	request, conns := newEchoRequest(), make([]net.Conn, *connections)
	empty, err := usageOfBoth(dial, askUsage)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	for i := range conns {
		if conns[i], err = dialAndEcho(dial, request); err != nil {
			return nil, err
		}
	}
	setUp := time.Since(start)

	time.Sleep(*duration)
	full, err := usageOfBoth(dial, askUsage)
	if err != nil {
		return nil, err
	}
	for _, conn := range conns {
		if err := conn.Close(); err != nil {
			return nil, err
		}
	}
	time.Sleep(settleTime)
	closed, err := usageOfBoth(dial, askResult)
	return figures{
		"connections":   len(conns),
		"setup_us":      microseconds(setUp, len(conns)),
		"bytes_per_end": (full.Resident - empty.Resident) / int64(2*len(conns)),
		"close_cpu_us":  microseconds(closed.CPU-full.CPU, len(conns)),
	}, err
}

func microseconds(total time.Duration, count int) float64 {
	return total.Seconds() * 1e6 / float64(count)
}
