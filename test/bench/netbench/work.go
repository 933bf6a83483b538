package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"time"
)

type figures map[string]any

type dialFunc func() (net.Conn, error)

// A work is what the two ends do.
type work struct {
	size   int
	server func(net.Listener) error
	client func(dialFunc) (figures, error)
}

var works = map[string]work{
	"roundtrip": overConns(1, 64, echo, roundTrips),
	"stream":    overConns(1, 256<<10, sink, stream),
	"idle":      overConns(1000, 0, idleServer, idleClient),
	"churn":     {64, serveRequests, churn},
	"many":      {64, serveRequests, many},
	"calls": {
		0,
		func(l net.Listener) error {
			return serveCalls(func() (messenger, error) { return newStreamMessenger(l.Accept()) })
		},
		func(dial dialFunc) (figures, error) {
			return makeCalls(func() (messenger, error) { return newStreamMessenger(dial()) })
		},
	},
	"endpoints": {},
}

// overConns is a work on connections that are made first.
func overConns(count, size int, server func([]net.Conn) error, client func([]net.Conn) (figures, error)) work {
	return work{
		size:   size,
		server: func(listener net.Listener) error { return withConns(count, listener.Accept, server) },
		client: func(dial dialFunc) (measured figures, err error) {
			err = withConns(count, dial, func(conns []net.Conn) (err error) {
				measured, err = client(conns)
				return err
			})
			return measured, err
		},
	}
}

// repeat warms step up, and then runs it for the duration.
func repeat(step func() error) (count int, start time.Time, err error) {
	const stepsPerClockRead = 16
	for _, limit := range []time.Duration{*duration / 5, *duration} {
		for count, start = 0, time.Now(); count%stepsPerClockRead != 0 || count == 0 || time.Since(start) < limit; count++ {
			if err := step(); err != nil {
				return 0, start, err
			}
		}
	}
	return count, start, nil
}

func echo(conns []net.Conn) error {
	for conn, message := conns[0], make([]byte, *size); ; {
		if _, err := io.ReadFull(conn, message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := conn.Write(message); err != nil {
			return err
		}
	}
}

func roundTrips(conns []net.Conn) (figures, error) {
	conn, out, in := conns[0], make([]byte, *size), make([]byte, *size)
	count, start, err := repeat(func() error {
		out[0]++
		if _, err := conn.Write(out); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, in); err != nil || in[0] == out[0] {
			return err
		}
		return fmt.Errorf("message %d came back as %d", out[0], in[0])
	})
	return figures{"size": *size, "iterations": count, "latency_us": time.Since(start).Seconds() * 1e6 / float64(count)}, err
}

// sink reads to the end, and answers with the number of bytes.
func sink(conns []net.Conn) error {
	var total int64
	for conn, buffer := conns[0], make([]byte, *size); ; {
		n, err := conn.Read(buffer)
		if total += int64(n); errors.Is(err, io.EOF) {
			return binary.Write(conn, binary.LittleEndian, total)
		} else if err != nil {
			return err
		}
	}
}

func stream(conns []net.Conn) (figures, error) {
	conn, data := conns[0], make([]byte, *size)
	for i := range data {
		data[i] = byte(i) // untouched pages would all be the same one
	}
	var written, arrived int64
	count, start, err := repeat(func() error {
		n, err := conn.Write(data)
		written += int64(n)
		return err
	})
	if err == nil {
		err = conn.(interface{ CloseWrite() error }).CloseWrite()
	}
	if err == nil {
		err = binary.Read(conn, binary.LittleEndian, &arrived)
	}
	if err == nil && arrived != written {
		err = fmt.Errorf("%d bytes arrived, of %d", arrived, written)
	}
	return figures{"size": *size, "iterations": count, "bytes_per_sec": float64(count**size) / time.Since(start).Seconds()}, err
}

// A cost is what idling took from one process.
type cost struct{ CPUPercent, HeapBytes float64 }

// idle measures the process while a Read is blocked on all connections but the
// first, which the two ends keep for their own talk.
func idle(conns []net.Conn) (cost, error) {
	for _, conn := range conns[1:] {
		go conn.Read(make([]byte, 1)) //nolint:errcheck // it ends with the connection
	}
	debug.FreeOSMemory() // now, so that the runtime does not while the clock runs
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	time.Sleep(*duration / 5)
	before, err := cpuTime()
	if err != nil {
		return cost{}, err
	}
	start := time.Now()
	time.Sleep(*duration)
	after, err := cpuTime()
	used := cost{100 * (after - before).Seconds() / time.Since(start).Seconds(), float64(memory.HeapAlloc)}
	time.Sleep(*duration / 5) // the other end may have begun later
	return used, err
}

func idleServer(conns []net.Conn) error {
	used, err := idle(conns)
	if err == nil {
		err = binary.Write(conns[0], binary.LittleEndian, used)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, conns[0])
	}
	return err
}

func idleClient(conns []net.Conn) (figures, error) {
	var server cost
	client, err := idle(conns)
	if err == nil {
		err = binary.Read(conns[0], binary.LittleEndian, &server)
	}
	return figures{
		"connections":         len(conns),
		"cpu_percent":         client.CPUPercent + server.CPUPercent,
		"heap_bytes_per_conn": (client.HeapBytes + server.HeapBytes) / float64(len(conns)),
	}, err
}
