package samples

import (
	"strings"
	"testing"
)

func TestBadUsage(t *testing.T) {
	for line, want := range map[string]string{
		"ndping -s":                          "need an address",
		"ndping -s -c 127.0.0.1":             "-s and -c",
		"ndping -p -b":                       "-p and -b",
		"ndrping --read --write":             "-w and -r",
		"ndpingpong --size 0":                "not a size",
		"ndpingpong --iters 0":               "1 or more",
		"ndpingpong -r":                      "not defined",
		"ndrpingpong --provider x":           "ibv, iwarp, shm or ndspi",
		"ndping -c --device lo":              "need an address",
		"ndrping -r --atomic":                "-r and --atomic",
		"ndrping --atomic --size 16":         "8 bytes",
		"ndping --atomic":                    "not defined",
		"ndping --duration 1s --iters 5":     "--iters and --duration",
		"ndping --duration 0":                "above zero",
		"ndping --pairs 257":                 "from 1 to 256",
		"ndping --pairs 3 --size 1G":         "limit of 2 GiB",
		"ndping --cpu 3-2":                   "numbers of processors",
		"ndping -s 127.0.0.1 --plot x":       "for the client",
		"ndping -c 127.0.0.1 --server-cpu 0": "both ends",
		"ndrping -d mlx5_0":                  "perftest; use --device",
		"ndrping -D 30":                      "perftest; use --duration",
		"ndrping --report_gbits":             "perftest; leave it out",
		"ndrping --qp=4":                     "perftest; use --pairs",
		"ndping -s 65536":                    "perftest's -s 65536, use --size",
		"ndping -p 18515":                    "port after the address",
	} {
		t.Run(line, func(t *testing.T) { start(t, line).complains(2, want) })
	}
}

// None of these sends anything: each is refused on this machine.
func TestWrongAddress(t *testing.T) {
	for line, want := range map[string]string{
		"ndpingpong -s 203.0.113.1":   `203\.0\.113\.1.*ND_INVALID_ADDRESS`,
		"ndping --device none0":       `no adapter is named "none0"; these names exist: .*ND_INVALID_ADDRESS`,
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
	iwarp.bothEnds(t, "ndpingpong -n 1000000").fails("SGEs.*--iters")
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
	server, client = on.pair(t, program, endlessLine(program))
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
				survivor.fails(".")
			})
		}
	})
}
