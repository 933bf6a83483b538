package main

import (
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"time"
)

type figures struct {
	Provider       string  `json:"provider"`
	Size           int     `json:"size"`
	Iterations     int     `json:"iterations"`
	Latency        float64 `json:"latency_us"`
	BytesPerSec    float64 `json:"bytes_per_sec"`
	MessagesPerSec float64 `json:"messages_per_sec"`
}

// runClient connects to the server, and prints the figures of each size.
func runClient(e *endpoint, server netip.AddrPort, w work, sizes []int) {
	ctx := context.Background()
	connector := must(e.adapter.CreateConnector())
	check(connector.Connect(ctx, e.qp, server, w.params()))
	if w.rights != 0 {
		e.target = must(parseGrant(must(connector.GetPrivateData())))
	}
	check(connector.CompleteConnect(ctx))
	for _, size := range sizes {
		r, took := measure(e, w, size)
		rate := float64(r.iterations*w.messages) / took.Seconds()
		check(json.NewEncoder(os.Stdout).Encode(figures{e.adapter.Provider(), size, r.iterations, 1e6 / rate, rate * float64(size), rate}))
	}
	announce(e, round{})
	check(connector.NotifyDisconnect(ctx))
}

// measure warms up with rounds of doubling length, which also tell how many
// iterations fill the duration. It returns the first round after those that
// lasts at least half of the duration.
func measure(e *endpoint, w work, size int) (round, time.Duration) {
	r := round{size, 1}
	timeRound(e, w, r) // takes the page faults, which would spoil the estimate
	took := timeRound(e, w, r)
	for took < *duration/8 {
		r.iterations *= 2
		took = timeRound(e, w, r)
	}
	for {
		r.iterations = 1 + int(float64(r.iterations)*duration.Seconds()/took.Seconds())
		took = timeRound(e, w, r)
		if took >= *duration/2 {
			return r, took
		}
	}
}

func timeRound(e *endpoint, w work, r round) time.Duration {
	announce(e, r)
	e.receive(1, 0)
	start := time.Now()
	w.client(e, r)
	return time.Since(start)
}

func announce(e *endpoint, r round) {
	r.put(e.out.Buffer)
	e.send(roundSize)
}
