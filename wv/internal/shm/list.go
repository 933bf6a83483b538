package shm

import (
	"net/netip"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

func (p provider) List() ([]nd.AdapterEntry, error) {
	return soft.List(nd.AdapterEntry{Provider: p.Name(), Transport: nd.TransportSharedMemory},
		func(address netip.Addr) bool { return p.Claim(address) == nil })
}
