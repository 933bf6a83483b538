// Package ndspi is the provider for NetworkDirect adapters on Windows. It calls
// their vendors' ND2 providers, without cgo. Programs use package adapter instead,
// and get this provider only by naming it.
//
// The vendors' DLLs are those in Winsock's catalogue, or else the one whose path is
// in the environment variable ND_PROVIDER_DLL. A DLL stays loaded until the process ends.
package ndspi

import (
	"github.com/netdirect-go/netdirect/wv"
)

const name = "ndspi"

// New returns the provider. It loads nothing and touches no device.
func New() wv.Provider { return provider{} }

type provider struct{}

func (provider) Name() string { return name }
