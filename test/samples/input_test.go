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

func TestAServerWithVerifyRefusesAClientWithout(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		server, client := on.pair(t, "ndrping --verify", "ndrping --size 64")
		const reason = "nothing would be checked.*give it to the client"
		server.fails(reason)
		client.fails("the server refuses: " + reason)
	})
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
