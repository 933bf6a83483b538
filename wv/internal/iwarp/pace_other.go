//go:build !linux

package iwarp

import (
	"net"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

var errNoPacing = fault.New(nd.NotSupported, "only Linux can pace a socket; leave the rate at 0")

func (d *device) CanCapRate() error { return errNoPacing }

func pace(_ net.Conn, rate nd.Rate) error {
	if rate != nd.RatePort {
		return errNoPacing
	}
	return nil
}
