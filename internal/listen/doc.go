// Package listen is what packages ndnet and endpoint share of making connections:
// resolving "host:port", dialling a host's addresses, sharing adapters, and one
// listener over all the adapters that a port needs.
//
// It stops at the connection request. The handshake, and what follows, is the caller's.
package listen
