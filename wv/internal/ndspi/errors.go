//go:build windows && !386

package ndspi

import (
	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
)

// callCauses explains the statuses of calls. A status is all that ND2 tells.
var callCauses = map[nd.Status]string{
	nd.InsufficientResources: "the adapter is at a limit; close objects, or make them smaller",
	nd.NoMemory:              "the system is out of memory",
	nd.NotSupported:          "the adapter lacks that",
	nd.SharingViolation:      "the port is in use",
	nd.TooManyAddresses:      "no port is free",
	nd.AddressAlreadyExists:  "a connection between these two ports exists",
	nd.ConnectionRefused:     "nobody listens there, the backlog is full, or the peer rejected the request",
	nd.ConnectionAborted:     "the peer rejected the connection, or left",
	nd.IOTimeout:             "the peer does not answer",
	nd.NetworkUnreachable:    "no route leads from the adapter to that network",
	nd.HostUnreachable:       "the host cannot be reached through the adapter",
	nd.AccessViolation:       "all of it must be mapped and readable, and writable if a flag lets the adapter write",
}

// failure returns an error even for ND_TIMEOUT, which counts as a success in ND2.
func failure(status nd.Status, what string) error {
	switch status {
	case nd.Timeout:
		status = nd.IOTimeout
	case nd.Status(windows.E_NOTIMPL):
		status = nd.NotSupported
	}
	if cause, known := callCauses[status]; known {
		what += ": " + cause
	}
	return fault.New(status, "%s", what)
}

// requestCauses explains the statuses of results, and of a connection's end.
var requestCauses = map[nd.Status]string{
	nd.AccessViolation:      "a token, here or at the peer, is stale or does not allow that access, or its memory is no longer mapped",
	nd.DataOverrun:          "the message is too long for its Receive, or for the adapter",
	nd.DataError:            "the peer could not take the message, as when its Receive is too short",
	nd.RemoteError:          "the request failed at the peer; check the remote address, token and rights",
	nd.IOTimeout:            "the peer or the link is gone, or a Send found no Receive",
	nd.InvalidDeviceRequest: "a request is malformed",
	nd.InternalError:        "the adapter has a fault",
}

func (d *device) errEnded(status nd.Status, what string) error {
	if status == nd.DeviceRemoved {
		return d.noteRemoval()
	}
	if cause, known := requestCauses[status]; known {
		what += ": " + cause
	}
	return fault.New(status, "%s reports that %s", d.name, what)
}
