package endpoint

import (
	"context"
	"strings"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// resolve insists on a port, so that an unset variable opens no listener to the world.
func resolve(ctx context.Context, op, address string) (listen.Target, error) {
	trimmed := strings.Trim(address, " \t\r\n\"'")
	if trimmed == "" || strings.HasSuffix(trimmed, ":") {
		return listen.Target{}, fault.In(op, fault.New(nd.InvalidAddress, "%q has no port; want host:port or [ipv6]:port", address))
	}
	target, err := listen.Resolve(ctx, "tcp", trimmed)
	return target, fault.In(op, err)
}
