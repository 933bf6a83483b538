// Ndcat checks that a provider serves an address, and every address in the SDK's list.
//
// With --json it prints one object for each address, with the keys address and listed.
// For the address on the command line, listed is false.
package main

import (
	"context"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/tool"
)

func main() {
	tool.Main(tool.Program{
		Name:    "ndcat",
		Summary: "Checks that a provider serves ADDRESS, if there is one, and every address in the list.",
		Run:     run,
	})
}

type row struct {
	Address netip.Addr `json:"address"`
	Listed  bool       `json:"listed"` // false for the argument
}

func run(_ context.Context, r *tool.Run) error {
	if r.Address.IsValid() {
		if err := check(r, row{Address: r.Address}); err != nil {
			return err
		}
	}
	r.Printf("Retrieving the full Addresslist\n")
	addresses, err := adapter.QueryAddressList(0)
	if err != nil {
		return err
	}
	if len(addresses) == 0 {
		return cli.Errorf(nd.InvalidAddress, "the address list is empty; ndadapterinfo tells why")
	}
	for _, address := range addresses {
		if err := check(r, row{Address: address, Listed: true}); err != nil {
			return err
		}
	}
	r.Printf("Validation of full Addresslist passed\n")
	return nil
}

func check(r *tool.Run, checked row) error {
	if err := adapter.CheckAddress(checked.Address); err != nil {
		return err
	}
	r.Printf("%v is served\n", checked.Address)
	r.Emit(checked)
	return nil
}
