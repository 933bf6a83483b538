package samples

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestEverySampleTakesInputAsPeopleTypeIt(t *testing.T) {
	const transfer, sweep = "--size|4k, 1 MiB|--iters| 2|--warmup|0|--rate|100 Gbps|", "--size|4k,|1|MiB|--iters|2 |"
	for program, flags := range map[string]string{
		"ndping": transfer, "ndpingpong": transfer, "ndrping": transfer, "ndrpingpong": transfer,
		"ndmrlat": sweep, "ndmrrate": sweep, "ndadapterinfo": "", "ndcat": "",
	} {
		for name, c := range map[string]struct{ flags, variable string }{
			"flag":     {"--provider|iWARP | 127.0.0.1|--JSON", ""},
			"variable": {"--json", " iWARP\r"},
		} {
			t.Run(program+"/"+name, func(t *testing.T) {
				printed := startProgram(t, testenv.Binary(t, "samples/"+program), strings.Split(flags+c.flags, "|"), func(command *exec.Cmd) {
					command.Env = append(command.Environ(), "ND_PROVIDER="+c.variable)
				}).succeeds()
				want := []string{`"iwarp"`, `"size":4096,`, `"size":1048576,`}
				if program == "ndcat" {
					want = []string{"127.0.0.1"}
				} else if flags == "" {
					want = want[:1]
				}
				for _, phrase := range want {
					if !strings.Contains(printed, phrase) || strings.Contains(printed, `"shm"`) {
						t.Errorf("want %s, and iwarp alone", phrase)
					}
				}
			})
		}
	}
}

func TestVerifySaysWhenNothingIsChecked(t *testing.T) {
	const schedule = " --size 64 --iters 5 --warmup 0"
	onEachTarget(t, func(t *testing.T, on target) {
		t.Run("ndping", func(t *testing.T) {
			_, client := on.pair(t, "ndping"+schedule, "ndping --verify"+schedule)
			client.fails("nothing .*checked.*server.*--verify")
		})
		t.Run("ndrping", func(t *testing.T) {
			server, client := on.pair(t, "ndrping --verify"+schedule, "ndrping"+schedule)
			client.succeeds()
			server.fails("nothing .*checked.*client.*--verify")
		})
		t.Run("ndrping, whose client does all the checking", func(t *testing.T) {
			server, client := on.pair(t, "ndrping -r"+schedule, "ndrping -r --verify"+schedule)
			client.succeeds()
			server.succeeds()
		})
	})
	for _, program := range []string{"ndpingpong", "ndrpingpong"} {
		_, client := iwarp.pair(t, program+schedule, program+" --verify"+schedule)
		client.fails("do both ends have --verify")
	}
}

func TestVerifyWarnsOfAServerThatDoesNotSayWhetherItChecks(t *testing.T) {
	peer := newPeer(t)
	buffer := peer.Zeros(8)
	fixture.Must(t, peer.Receive(nil, buffer.All()))
	fixture.Must(t, peer.Receive(nil, buffer.All()))
	client := answer(t, peer, "ndping --verify --size 8 --iters 1 --warmup 0", cm.Params{PrivateData: []byte{2, 0, 0, 0}})
	peer.Expect(fixture.Received(nil, 8), fixture.Received(nil, 0))
	send(t, peer, nil)
	client.complains(0, "nothing .*checked unless")
}
