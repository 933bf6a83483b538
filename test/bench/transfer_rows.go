//go:build linux

package main

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A transferMedium is a provider and a kind of memory.
type transferMedium struct {
	name, provider string
	isAlloc        bool
}

var transferMedia = []transferMedium{{"shm, `mr.Alloc`", "shm", true}, {"shm, Go heap", "shm", false}, {"iwarp", "iwarp", false}}

// blocks is a run of that program, whose pool stays in the processor's cache unless args say otherwise.
func (b *bench) blocks(name string, m transferMedium, args ...string) *recording {
	args = slices.Concat([]string{"-provider", m.provider, "-alloc=" + strconv.FormatBool(m.isAlloc), "-pool", strconv.Itoa(mib), "-time", "100ms"}, args)
	return &recording{name: name, run: func() (string, error) { return b.runProgram("blocks", nil, args...) }}
}

func (b *bench) transferRows() (rows []row) {
	perBlock := metric{"block_ns", "ns", 1, true}
	for _, m := range transferMedia {
		besideRaw := func(name string, figure metric, args ...string) row {
			raw := b.blocks("raw", m, append(args, "-raw")...)
			return row{m.name + ": " + name, figure, b.blocks("", m, args...).contender(figure), []contender{raw.contender(figure)}, nil}
		}
		lone := besideRaw("a lone 4 KiB Read", perBlock, "-work", "lone")
		if !m.isAlloc { // where the target's side has work to do
			lone.references = []contender{b.blocks("raw with `Wait`", m, "-work", "lone", "-raw", "-wait").contender(perBlock)}
		}
		rows = append(rows, b.bulkRow(m, "Read", "ucp_get"), b.bulkRow(m, "Write", "ucp_put_bw"),
			besideRaw("bulk Read, pools of 64 MiB", bandwidth, "-pool", strconv.Itoa(64*mib)),
			besideRaw("each of 100,000 Reads of 4 KiB", perBlock, "-work", "batch"), lone)
	}
	return rows
}

// bulkRow gives ndrping and UCX as much memory as the pools have. UCX's own is like that of mr.Alloc.
func (b *bench) bulkRow(m transferMedium, op, ucxName string) row {
	sampleArgs, blocks := []string{"--" + strings.ToLower(op)}, load{bandwidth, mib, 2000}
	var ucx []contender
	if m.isAlloc {
		sampleArgs, ucx = append(sampleArgs, "--alloc"), b.ucxPeers(ucxTest{transports: "mm", name: ucxName}, blocks)
	} else if m.provider == "iwarp" {
		blocks.count, ucx = 500, b.ucxPeers(ucxTest{transports: "tcp", name: ucxName}, load{bandwidth, mib, 100})
	}
	ours := b.blocks("", m, "-write="+strconv.FormatBool(op == "Write"))
	ndrping := contender{"ndrping", b.sample("ndrping", m.provider, blocks, nil, sampleArgs...).measure}
	return row{m.name + ": bulk " + op, bandwidth, ours.contender(bandwidth), ucx, []contender{ndrping}}
}

// transferCostRows are those that no placement of the cores changes much, or that take too long to stay in one.
func (b *bench) transferCostRows() (rows []row) {
	alone := func(name string, m metric, r *recording) row { return row{name: name, metric: m, ours: r.contender(m)} }
	longest := metric{"longest_ms", "ms", 1, true}
	for _, m := range transferMedia {
		beside := b.blocks("", m, "-work", "beside", "-pool", strconv.Itoa(64*mib), "-time", "200ms")
		rows = append(rows,
			alone(m.name+": a 4 KiB Read beside bulk, median", latency, beside),
			alone(m.name+": CPU of both ends for each GiB", metric{"cpu_ms_per_gib", "ms", 1, true}, beside))
	}
	rails := func(name, rates string, args ...string) *recording {
		command := slices.Concat([]string{filepath.Join(b.bin, "blocks"), "-rails", rates, "-pool", strconv.Itoa(32 * mib), "-work", "large"}, args)
		return &recording{name: name, run: func() (string, error) { return output(command...) }}
	}
	one := rails("one rail", "1000")
	for _, rates := range []string{"1000,1000", "1000,250"} {
		rows = append(rows, row{"rails of " + rates + " Mb/s: Reads of 32 MiB", bandwidth, rails("", rates).contender(bandwidth), []contender{one.contender(bandwidth)}, nil})
	}
	failover := rails("", "1000,1000", "-work", "failover")
	return append(rows,
		alone("a rail goes silent: the longest call", longest, failover),
		alone("the rail returns: the time until it is up", metric{"return_ms", "ms", 1, true}, failover),
		alone("the only rail goes silent: how late a Write returns after its deadline", longest, rails("", "1000", "-work", "deadline", "-write")),
		alone("idle: CPU of both ends in a second", metric{"cpu_us_per_sec", "µs", 1, true}, b.blocks("", transferMedia[2], "-work", "idle", "-time", "2s")))
}
