// Package endpoint makes a connection in one call. [Dial] and [Listener.Accept] each return
// an [Endpoint], which is a connected queue pair with its completion queue.
//
// The package calls packages adapter and cm for you, and adds nothing to the wire. So the peer
// may be any ND2 or verbs program. Use those packages directly if you need a shared receive
// queue or Async calls.
//
// A peer may send as soon as it is connected, so post the first Receives in
// [Config.Prepare].
//
// # Addresses
//
// An address is "host:port", as in package net, and must have a port. Dial tries each address
// of a name. Listen uses a name's first IPv4 address, or its first address if it has none.
// With an empty host, Listen uses every address of this host.
//
// [ListenOn] and [DialFrom] use an adapter that the program has opened. Many endpoints can
// then share that adapter's regions and completion queues.
package endpoint
