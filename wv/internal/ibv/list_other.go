//go:build !linux

package ibv

import "github.com/netdirect-go/netdirect/nd"

func (p provider) List() ([]nd.AdapterEntry, error) {
	return []nd.AdapterEntry{{Provider: p.Name(), Problems: []nd.Problem{{Kind: nd.ProblemNoDevice, Detail: noDeviceRemedy}}}}, nil
}
