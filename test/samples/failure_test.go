package samples

import (
	"strings"
	"testing"
)

func TestBadUsage(t *testing.T) {
	for line, want := range map[string]string{
		"ndping -s":                "need an address",
		"ndping -s -c 127.0.0.1":   "-s and -c",
		"ndping -p -b":             "-p and -b",
		"ndrping --read --write":   "-w and -r",
		"ndpingpong --size 0":      "not a size",
		"ndpingpong --iters 0":     "1 or more",
		"ndpingpong -r":            "not defined",
		"ndrpingpong --provider x": "ibv, iwarp or shm",
	} {
		t.Run(line, func(t *testing.T) { start(t, line).complains(2, want) })
	}
}

// None of these sends anything: each is refused on this machine.
func TestWrongAddress(t *testing.T) {
	for line, want := range map[string]string{
		"ndpingpong -s 203.0.113.1":   `203\.0\.113\.1.*ND_INVALID_ADDRESS`,
		"ndping 203.0.113.1":          `203\.0\.113\.1.*ND_INVALID_ADDRESS`,
		"ndrping -c 127.0.0.300":      `127\.0\.0\.300.*ND_INVALID_ADDRESS`,
		"ndrpingpong -c 127.0.0.1:-1": `port.*ND_INVALID_ADDRESS`,
	} {
		t.Run(line, func(t *testing.T) { start(t, line).fails(want) })
	}
}

func TestBusyPortAndNoListener(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		const line = "ndpingpong --size 8 --iters 1 --warmup 0"
		server := on.server(t, line)
		address := server.address()
		start(t, on.line(line)+" -s "+address).fails("ND_SHARING_VIOLATION")

		on.client(t, line, address).succeeds()
		server.succeeds()
		on.client(t, line, address).fails(on.provider + ".*ND_CONNECTION_REFUSED")
	})
}

func TestTooManySGEs(t *testing.T) {
	iwarp.bothEnds(t, "ndpingpong -n 1000000").fails("SGE|Sge")
}

func TestMismatchedEndsNeverHang(t *testing.T) {
	const (
		base  = " --warmup 0 --iters 5 --size 64 "
		clean = ""
		ended = "ended early"
	)
	cases := []struct{ program, serverFlags, clientFlags, serverSays, clientSays string }{
		{"ndpingpong", "", "--size 8", "same schedule", ended},
		{"ndpingpong", "", "--size 128", "Receive failed", "."},
		{"ndpingpong", "", "--iters 4", ended, clean},
		{"ndpingpong", "", "--iters 6", "same schedule", ended},
		{"ndpingpong", "--verify", "", "--verify", ended},
		{"ndping", "", "--size 1K,8 --iters 99 --warmup 1", clean, clean},
		{"ndping", "", "--size 5M", "Receive failed", "."},
		{"ndrping", "", "--size 1K,8 --iters 99 --warmup 1", clean, clean},
		{"ndrping", "", "--size 5M", ".", "."},
		{"ndrping", "-r", "", ".", "."},
		{"ndrpingpong", "", "--iters 4", ended, clean},
		{"ndrpingpong", "", "--iters 6", clean, "ended early.*same schedule"},
		{"ndrpingpong", "", "--size 8", "wrote nothing|" + ended, "same schedule"},
	}
	onEachTarget(t, func(t *testing.T, on target) {
		for _, c := range cases {
			t.Run(c.program+" "+c.serverFlags+"|"+c.clientFlags, func(t *testing.T) {
				server, client := on.pair(t, c.program+base+c.serverFlags, c.program+base+c.clientFlags)
				for p, says := range map[*process]string{server: c.serverSays, client: c.clientSays} {
					if says == clean {
						p.succeeds()
					} else {
						p.fails(says)
					}
				}
			})
		}
	})
}

// endlessLine returns a command line that soon prints firstRow, and then has
// hundreds of gigabytes left to move.
func endlessLine(program string) string {
	return program + " --warmup 0 --iters 50 --size 8" + strings.Repeat(",4M", 3000)
}

const firstRow = `\n +8 +50 `

// startEndless returns two ends in mid-transfer.
func startEndless(t *testing.T, on target, program string) (server, client *process) {
	t.Helper()
	line := endlessLine(program)
	server, client = on.pair(t, line, line)
	client.await(firstRow)
	return server, client
}

func TestPeersDeathEndsTheRun(t *testing.T) {
	inEachProgram(t, func(t *testing.T, on target, program string) {
		for _, victim := range []string{"server", "client"} {
			t.Run(victim, func(t *testing.T) {
				killed, survivor := startEndless(t, on, program)
				if victim == "client" {
					killed, survivor = survivor, killed
				}
				if err := killed.command.Process.Kill(); err != nil {
					t.Fatal(err)
				}
				// The protocol of ndping lets its client leave between two sizes.
				if program != "ndping" || victim != "client" || survivor.status() != 0 {
					survivor.fails(".")
				}
			})
		}
	})
}
