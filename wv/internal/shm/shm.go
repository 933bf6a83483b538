// Package shm is the provider for processes of one Linux host, which it connects
// through shared memory. It serves the loopback addresses, with ports of its own,
// and needs no privilege. Only processes of the same user can connect.
//
// Programs use it through package adapter.
package shm

import "github.com/netdirect-go/netdirect/wv"

// New returns the provider. On other systems it claims no address.
func New() wv.Provider { return provider{} }

func (provider) Name() string { return "shm" }
