package iwarp

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/internal/soft"
	"github.com/netdirect-go/netdirect/nd"
)

func (p provider) List() ([]nd.AdapterEntry, error) {
	return soft.List(nd.AdapterEntry{Provider: p.Name(), Transport: nd.TransportIWARP}, netip.Addr.IsValid)
}
