// Package endpoint is the short way to a connection. [Dial], and [Listen] with
// [Listener.Accept], each give an [Endpoint]: a connected queue pair with its
// completion queue, and one Close.
//
// It makes the calls of packages adapter and cm that a program would, and adds nothing
// to the wire, so the peer may be any ND2 or verbs program. The objects beneath stay
// within reach. A program that needs a shared receive queue or Async calls makes
// its connections with those packages.
//
// A peer may send as soon as it is connected, so post the first Receives in
// [Config.Prepare].
//
// # Addresses
//
// An address is "host:port", as in package net. Dial tries each of a name's addresses.
// Listen uses a name's first IPv4 address, or its first address if it has none. With an
// empty host, it listens on every address of this host. [ListenOn] and [DialFrom] use an adapter that the program has
// opened, so that many endpoints can share its regions and completion queues.
package endpoint
