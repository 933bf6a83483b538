//go:build linux

package main

// A curveRow compares one work of the plain program with UCX, over many sizes.
type curveRow struct {
	name     string
	metric   metric
	provider string
	flags    []string // of the plain program
	ucx      ucxTest
	oneCore  bool // both ends share a processor
	from, to int  // the smallest and the largest size; zero means no limit
}

func (r *curveRow) covers(size int) bool { return size >= r.from && (r.to == 0 || size <= r.to) }

func curveRows() []curveRow {
	waiting := func(provider string, test ucxTest) curveRow {
		test.sleep = true
		return curveRow{
			name: provider + " latency with Wait on one core", metric: latency, provider: provider, flags: []string{"-wait"},
			ucx: test, oneCore: true,
		}
	}
	return []curveRow{
		{
			name: "shm latency", metric: latency, provider: "shm",
			ucx: ucxSharedLatency,
		},
		{
			name: "shm latency with an SRQ", metric: latency, provider: "shm", flags: []string{"-srq"},
			ucx: ucxSharedLatency,
		},
		{
			name: "shm Send rate", metric: rate, provider: "shm", flags: []string{"-work", "send"},
			ucx: ucxSharedStream,
		},
		{
			name: "shm Write rate from 256 B", metric: rate, provider: "shm", flags: []string{"-work", "write"},
			ucx: ucxPut, from: 256,
		},
		{
			name: "shm Write rate, UCX without a server", metric: rate, provider: "shm", flags: []string{"-work", "write"},
			ucx: ucxPutAlone, from: 256,
		},
		{
			name: "iwarp latency", metric: latency, provider: "iwarp",
			ucx: ucxTCPLatency,
		},
		{
			name: "iwarp Send rate up to 256 KiB", metric: rate, provider: "iwarp", flags: []string{"-work", "send"},
			ucx: ucxTCPStream, to: 256 * kib,
		},
		waiting("shm", ucxSharedLatency),
		waiting("iwarp", ucxTCPLatency),
	}
}
