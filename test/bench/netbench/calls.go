package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The work of this file is that of a server with many clients. Each connection has a goroutine
// at both ends, and makes one call at a time: a message that starts with its length, and its echo.
const (
	prefixSize                  = 4
	smallestCall, largestCall   = 64, 64 << 10
	warmUpShare, latencySamples = 3, 1 << 12
)

// A messenger is one end of such a connection.
type messenger interface {
	// buffer has room for the largest message.
	buffer() []byte
	// send sends the message at the start of the buffer, and receive puts one there.
	send(size int) error
	receive() (size int, err error)
	Close() error
}

type streamMessenger struct {
	net.Conn
	message []byte
}

func newStreamMessenger(conn net.Conn, err error) (messenger, error) {
	return &streamMessenger{conn, make([]byte, prefixSize+largestCall)}, err
}

func (m *streamMessenger) buffer() []byte { return m.message[prefixSize:] }

func (m *streamMessenger) send(size int) error {
	binary.LittleEndian.PutUint32(m.message, uint32(size))
	_, err := m.Write(m.message[:prefixSize+size])
	return err
}

func (m *streamMessenger) receive() (int, error) {
	if _, err := io.ReadFull(m, m.message[:prefixSize]); err != nil {
		return 0, err
	}
	return io.ReadFull(m, m.buffer()[:binary.LittleEndian.Uint32(m.message)])
}

// serveCalls echoes on all connections but the first, on which the client asks for the usage.
func serveCalls(accept func() (messenger, error)) error {
	control, err := accept()
	if err != nil {
		return err
	}
	defer control.Close()
	if err := control.send(0); err != nil { // so that no other connection is accepted first
		return err
	}
	for range *connections {
		m, err := accept()
		if err != nil {
			return err
		}
		go func() {
			for echoCall(m) == nil { //nolint:revive // the client reports a failure
			}
		}()
	}
	for {
		if size, err := control.receive(); err != nil || size == 0 {
			return err
		}
		size, err := binary.Encode(control.buffer(), binary.LittleEndian, currentUsage())
		if err = errors.Join(err, control.send(size)); err != nil {
			return err
		}
	}
}

// echoCall inverts the last byte, by which the client knows the answer from its own message.
func echoCall(m messenger) error {
	size, err := m.receive()
	if err != nil {
		return err
	}
	m.buffer()[size-1] ^= 0xff
	return m.send(size)
}

func serverUsage(control messenger) (u usage, err error) {
	if err = control.send(1); err == nil {
		_, err = control.receive()
	}
	if err == nil {
		_, err = binary.Decode(control.buffer(), binary.LittleEndian, &u)
	}
	return u, err
}

// The phases of a run.
const (
	warmingUp = iota
	measuring
	stopping
)

// A caller is the client's goroutine for one connection.
type caller struct {
	messenger
	random    *rand.Rand
	calls     int
	latencies []time.Duration // a uniform sample
	err       error
}

func (c *caller) run(now *atomic.Int32) {
	for c.err == nil && (now.Load() != stopping || c.calls == 0) { // On a busy machine, a short run may end before a call does.
		if *callRate > 0 {
			time.Sleep(time.Duration(c.random.ExpFloat64() * float64(*connections) / *callRate * float64(time.Second)))
		}
		start := time.Now()
		c.err = c.call()
		if p := now.Load(); p == warmingUp || p == stopping && c.calls > 0 {
			continue
		}
		if c.calls++; len(c.latencies) < latencySamples {
			c.latencies = append(c.latencies, time.Since(start))
		} else if i := c.random.IntN(c.calls); i < latencySamples {
			c.latencies[i] = time.Since(start)
		}
	}
}

func (c *caller) call() error {
	length := *size
	if length == 0 {
		length = int(smallestCall * math.Exp2(c.random.Float64()*math.Log2(largestCall/smallestCall)))
	}
	last, mark := &c.buffer()[length-1], byte(c.random.Uint32())
	*last = mark
	if err := c.send(length); err != nil {
		return err
	}
	echoed, err := c.receive()
	if err == nil && (echoed != length || *last != ^mark) {
		err = fmt.Errorf("%d bytes that end in %d came back as %d that end in %d", length, mark, echoed, *last)
	}
	return err
}

func makeCalls(dial func() (messenger, error)) (figures, error) {
	control, err := dial()
	if err != nil {
		return nil, err
	}
	defer control.Close()
	if _, err := control.receive(); err != nil {
		return nil, err
	}
	callers := make([]*caller, *connections)
	for i := range callers {
		callers[i] = &caller{random: rand.New(rand.NewPCG(1, uint64(i)))}
		if callers[i].messenger, err = dial(); err != nil {
			return nil, err
		}
	}
	var now atomic.Int32
	var running sync.WaitGroup
	for _, c := range callers {
		running.Go(func() { c.run(&now) })
	}
	time.Sleep(*duration / warmUpShare)
	serverBefore, errBefore := serverUsage(control)
	clientBefore, start := currentUsage(), time.Now()
	now.Store(measuring)
	time.Sleep(*duration)
	now.Store(stopping)
	elapsed, client := time.Since(start), currentUsage()
	server, err := serverUsage(control)
	running.Wait()
	for _, c := range callers {
		err = errors.Join(err, c.err)
	}
	if err = errors.Join(errBefore, err, control.send(0)); err != nil {
		return nil, err
	}
	_, _ = control.receive() // which ends as the server does
	return summarize(callers, elapsed, client.CPU-clientBefore.CPU+server.CPU-serverBefore.CPU, server.Proportional)
}

func summarize(callers []*caller, elapsed, cpu time.Duration, serverMemory int64) (figures, error) {
	type sample struct {
		latency time.Duration
		calls   float64 // that it stands for
	}
	var samples []sample
	total, least, most := 0, math.MaxInt, 0
	for _, c := range callers {
		total, least, most = total+c.calls, min(least, c.calls), max(most, c.calls)
		for _, latency := range c.latencies {
			samples = append(samples, sample{latency, float64(c.calls) / float64(len(c.latencies))})
		}
	}
	slices.SortFunc(samples, func(a, b sample) int { return int(a.latency - b.latency) })
	quantile := func(share float64) float64 {
		i := 0
		for left := share * float64(total); i < len(samples)-1 && left > samples[i].calls; i++ {
			left -= samples[i].calls
		}
		return microseconds(samples[i].latency, 1)
	}
	return figures{
		"connections": len(callers), "calls_per_sec": float64(total) / elapsed.Seconds(), "cpu_us": microseconds(cpu, total),
		"median_us": quantile(0.5), "p99_us": quantile(0.99), "least_over_most": float64(least) / float64(most), "server_bytes": serverMemory,
	}, nil
}
