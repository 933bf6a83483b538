// Package providers names the providers for package adapter, which programs use instead.
package providers

import (
	"github.com/netdirect-go/netdirect/wv/internal/ibv"
	"github.com/netdirect-go/netdirect/wv/internal/iwarp"
	"github.com/netdirect-go/netdirect/wv/internal/ndspi"
	"github.com/netdirect-go/netdirect/wv/internal/shm"
)

// The providers. One that a system cannot have claims no address there.
var (
	IBV   = ibv.New()
	SHM   = shm.New()
	IWARP = iwarp.New()
	NDSPI = ndspi.New()
)
