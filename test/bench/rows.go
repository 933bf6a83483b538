//go:build linux

package main

import "strconv"

// A section is one table.
type section struct {
	name        string
	rows        []row
	byPlacement bool // its runs are short enough to pair within one placement
}

// A row compares ours with the best of its peers, and with each reference.
type row struct {
	name       string
	metric     metric
	ours       contender
	peers      []contender
	references []contender
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

func (b *bench) sections() []section {
	sections := []section{
		{"floors", b.floorRows(), false},
		{"shm", b.shmRows(), true},
		{"iwarp", b.iwarpRows(), true},
		{"instructions", b.instructionRows(), false},
		{"ibv", b.ibvRows(), false},
		{"ndnet", b.netRows(), false},
		{"server", b.serverRows(), false},
		{"scale", append(b.scaleRows(), b.netScaleRows()...), false},
		{"transfer", b.transferRows(), true},
		{"transfer costs", b.transferCostRows(), false},
	}
	if b.guest {
		sections = append(sections, section{"emulated", b.guestRows(), false})
	}
	return sections
}

func (b *bench) floorRows() []row {
	return []row{
		{name: "cache line to the other core", metric: latency, ours: b.floor("floor", "line", latency)},
		{name: "`copy` of 1 MiB", metric: bandwidth, ours: b.floor("floor", "copy", bandwidth)},
		{name: "spinning TCP socket, one way", metric: latency, ours: b.floor("floor", "socket", latency)},
	}
}

func (b *bench) shmRows() []row {
	small, stream := load{latency, 8, 300_000}, load{rate, 8, 2_000_000}
	large, put := load{bandwidth, mib, 1000}, load{bandwidth, mib, 2000}
	return []row{
		{
			"ndpingpong, tuned, 8 B", latency, b.sample("ndpingpong", "shm", small, nil),
			b.ucxPeers(ucxSharedLatency, small), []contender{b.floor("cache line", "line", latency)},
		},
		{"ndping, tuned, 8 B", rate, b.sample("ndping", "shm", stream, nil), b.ucxPeers(ucxSharedStream, stream), nil},
		{"ndping, 1 MiB, Go heap", bandwidth, b.sample("ndping", "shm", large, nil), b.ucxPeers(ucxSharedStream, large), nil},
		{
			"ndrping, 1 MiB Write, `--alloc`", bandwidth, b.sample("ndrping", "shm", put, nil, "--alloc"),
			b.ucxPeers(ucxPut, put), []contender{b.floor("`copy`", "copy", bandwidth)},
		},
		{
			"FetchAndAdd and its result, `mr.Alloc`", latency, b.plain("shm", latency, 8, "-work", "add"),
			b.ucxPeers(ucxAdd, load{latency, 8, 2_000_000}), nil,
		},
	}
}

func (b *bench) iwarpRows() []row {
	small, large := load{latency, 8, 10_000}, load{bandwidth, mib, 300}
	crc := []string{"ND_CRC=1"}
	smallWith := func(env []string) contender { return b.sample("ndpingpong", "iwarp", small, env) }
	// UCX is given fewer messages only because it needs so long for them.
	streamWith := func(env []string) contender { return b.sample("ndping", "iwarp", load{rate, 8, 500_000}, env) }
	largeWith := func(env []string) contender { return b.sample("ndping", "iwarp", large, env) }
	withoutCRC := func(c contender) []contender { return []contender{{"no CRC", c.measure}} }
	return []row{
		{"ndpingpong, tuned, 8 B", latency, smallWith(nil), b.ucxPeers(ucxTCPLatency, small), []contender{b.floor("raw socket", "socket", latency)}},
		{"ndping, tuned, 8 B", rate, streamWith(nil), b.ucxPeers(ucxTCPStream, load{rate, 8, 20_000}), nil},
		{"ndping, 1 MiB", bandwidth, largeWith(nil), b.ucxPeers(ucxTCPStream, large), b.iperf()},
		{"ndpingpong, tuned, 8 B, CRC on", latency, smallWith(crc), withoutCRC(smallWith(nil)), nil},
		{"ndping, tuned, 8 B, CRC on", rate, streamWith(crc), withoutCRC(streamWith(nil)), nil},
		{"ndping, 1 MiB, CRC on", bandwidth, largeWith(crc), withoutCRC(largeWith(nil)), nil},
	}
}

func (b *bench) ibvRows() []row {
	above, total := metric{"ns-over-cgo", "ns", 1, true}, metric{"ns/op", "ns", 1, true}
	return []row{
		{name: "a Send, above a bare cgo call", metric: above, ours: b.overhead("Send", above)},
		{name: "a Receive, above a bare cgo call", metric: above, ours: b.overhead("Receive", above)},
		{name: "each of 16 chained Sends, all in", metric: total, ours: b.overhead("SendChainOf16", total)},
	}
}

func (b *bench) netRows() (rows []row) {
	for _, provider := range []string{"shm", "iwarp"} {
		besideTCP := func(b *bench, name, work string, m metric) row {
			return row{provider + ", " + name, m, b.net(provider, work).contender(m), []contender{b.net("tcp", work).contender(m)}, nil}
		}
		rows = append(rows,
			besideTCP(b, "64 B round trip", "roundtrip", latency),
			besideTCP(b.onOneCore(), "64 B round trip on one core", "roundtrip", latency),
			besideTCP(b, "stream", "stream", bandwidth))
	}
	return rows
}

func (b *bench) scaleRows() (rows []row) {
	poll, memory := metric{"poll_ns", "ns", 1, true}, metric{"bytes_per_connection", "KiB", 1.0 / 1024, true}
	register := metric{"register_ns", "ns", 1, true}
	for _, provider := range []string{"shm", "iwarp"} {
		with := func(flag string, count int) *recording {
			return &recording{name: "with " + strconv.Itoa(count), run: func() (string, error) {
				return b.runProgram("scale", nil, "-provider", provider, flag, strconv.Itoa(count))
			}}
		}
		compare := func(name string, m metric, many, few *recording) row {
			return row{name, m, many.contender(m), []contender{few.contender(m)}, nil}
		}
		for _, count := range []int{1000, 10_000} {
			name, many, few := provider+", "+strconv.Itoa(count)+" connections: ", with("-connections", count), with("-connections", 100)
			rows = append(rows,
				compare(name+"empty poll", poll, many, few),
				compare(name+"one busy pair, tuned", latency, many, few))
			if count == 1000 { // the most that all carry traffic first
				rows = append(rows, row{name: name + "memory of each", metric: memory, ours: many.contender(memory)})
			}
		}
		rows = append(rows, compare(provider+", Register and Deregister among 100000 regions", register,
			with("-regions", 100_000), with("-regions", 100)))
	}
	return rows
}

func (b *bench) netScaleRows() (rows []row) {
	memory, setUp := metric{"bytes_per_end", "KiB", 1.0 / 1024, true}, metric{"setup_us", "µs", 1, true}
	closing, cycle := metric{"close_cpu_us", "µs", 1, true}, metric{"cpu_us", "µs", 1, true}
	besideTCP := func(name string, m metric, ours, tcp *recording) row {
		return row{name, m, ours.contender(m), []contender{tcp.contender(m)}, nil}
	}
	for _, provider := range []string{"shm", "iwarp"} {
		for _, count := range []string{"300", "3000"} {
			args := []string{"-connections", count, "-time", "10ms"}
			name, ours, tcp := "ndnet on "+provider+", "+count+" connections: ", b.net(provider, "many", args...), b.net("tcp", "many", args...)
			rows = append(rows,
				besideTCP(name+"memory of an end", memory, ours, tcp),
				besideTCP(name+"set-up of each", setUp, ours, tcp),
				besideTCP(name+"CPU to close each", closing, ours, tcp))
		}
		rows = append(rows, besideTCP("ndnet on "+provider+": CPU of Dial, round trip and Close", cycle,
			b.net(provider, "churn", "-time", "300ms"), b.net("tcp", "churn", "-time", "300ms")))
	}
	return rows
}
