package stats

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestTheNumberIsTheKernels(t *testing.T) {
	for _, address := range testenv.NeedDevices(t) {
		target := fixture.DeviceTarget(address)
		t.Run(target.Name, func(t *testing.T) {
			client, server := fixture.Pair(t, target, small)
			output, err := exec.Command(testenv.NeedProgram(t, "rdma"), "--json", "resource", "show", "qp").Output()
			fixture.Must(t, err)
			var pairs []struct {
				Ifname string
				Lqpn   uint32
				Pid    int // of the thread that created it
			}
			fixture.Must(t, json.Unmarshal(output, &pairs))
			var want []uint32
			for _, pair := range pairs {
				if _, err := os.Stat(fmt.Sprint("/proc/self/task/", pair.Pid)); err == nil && strings.Contains(target.Name, pair.Ifname) {
					want = append(want, pair.Lqpn)
				}
			}
			got := []uint32{client.Stats().Number, server.Stats().Number}
			slices.Sort(got)
			slices.Sort(want)
			fixture.Equal(t, "the numbers", got, want)
		})
	}
}
