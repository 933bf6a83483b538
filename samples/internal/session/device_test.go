package session

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

func TestFindDevice(t *testing.T) {
	addresses := func(texts ...string) (list []netip.Addr) {
		for _, text := range texts {
			list = append(list, netip.MustParseAddr(text))
		}
		return list
	}
	entries := []nd.AdapterEntry{
		{Provider: "ibv", Device: "mlx5_0", Port: &nd.PortInfo{Number: 1}, Problems: []nd.Problem{{Kind: nd.ProblemPortDown, Detail: "plug it in"}}},
		{Provider: "ibv", Device: "mlx5_0", Port: &nd.PortInfo{Number: 2}, Interface: "eth0", Addresses: addresses("fe80::1%eth0", "2001:db8::1", "192.0.2.1")},
		{Provider: "iwarp", Interface: "eth0", Addresses: addresses("192.0.2.1")},
		{Provider: "iwarp", Interface: "eth1", Addresses: addresses("192.0.2.2")},
	}
	const card = "{ibv [192.0.2.1 2001:db8::1 fe80::1%eth0]} <nil>"
	for name, want := range map[string]string{
		"mlx5_0":   card,
		"mlx5_0:2": card,
		"eth0":     card,
		"eth1":     "{iwarp [192.0.2.2]} <nil>",
		"mlx5_0:1": "no usable address: plug it in",
		"mlx5_0:3": "these names exist: [eth0 eth1 mlx5_0 mlx5_0:1 mlx5_0:2]",
	} {
		if got := fmt.Sprintln(findDevice(name, entries)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
