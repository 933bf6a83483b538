package soft

import (
	"math/rand/v2"
	"testing"

	"github.com/netdirect-go/netdirect/wv"
)

func TestEachLiveKeyFindsItsGrantAsTheTableGrows(t *testing.T) {
	var table keyTable
	table.init()
	random := rand.New(rand.NewPCG(1, 2))
	var live []*grant
	var dead []wv.Key
	for range 20_000 {
		if random.IntN(3) == 0 && len(live) > 0 {
			table.revoke(live[0])
			live, dead = live[1:], append(dead, live[0].reserved)
			continue
		}
		g := new(grant)
		key := table.reserve(g)
		if all := table.grants.Load(); all.find(key) != nil || all.find(0) != nil {
			t.Fatalf("the key %#x or 0 works before its grant is open", key)
		}
		g.key.Store(uint32(key))
		live = append(live, g)
	}
	for _, g := range live {
		if table.grants.Load().find(g.reserved) != g {
			t.Fatalf("the key %#x has lost its grant", g.reserved)
		}
	}
	for _, key := range dead {
		if table.grants.Load().find(key) != nil {
			t.Fatalf("the revoked key %#x works", key)
		}
	}
}
