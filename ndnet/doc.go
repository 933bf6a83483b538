// Package ndnet runs net.Conn and net.Listener over RDMA. A program that uses net/http,
// crypto/tls or gRPC needs only another listen call and another dial call:
//
//	listener, err := ndnet.Listen(":8080")
//	conn, err := ndnet.Dial(ctx, "server:8080")
//
// Both ends must use this package, unless [ListenConfig.AcceptTCP] or [Dialer.FallbackTCP]
// lets plain TCP stand in. The local address chooses the provider, as in package adapter.
// Two ends that have neither a card nor shared memory use plain TCP, unless one asks for
// iwarp. [ProviderOf] tells what carries a connection.
//
// # Connections
//
// A connection behaves as one of TCP does. Its addresses are *net.TCPAddr, and it has the
// methods CloseWrite and CloseRead:
//
//	conn.(interface{ CloseWrite() error }).CloseWrite()
//
// Write returns once its bytes no longer depend on this process. So a program may close and
// exit at once, and Close does not wait for the peer to read. If a process exits without
// Close, its peer reads all that it wrote, and then gets a reset. The manual's page on ndnet
// lists the limits of cards and of Soft-iWARP.
//
// Read and Write allocate nothing. One that has to wait polls briefly, and then sleeps.
//
// # Errors
//
// Read returns io.EOF after all that the peer wrote before its Close or CloseWrite. Every
// other error is a *net.OpError, which has an [nd.Status] unless the connection is plain
// TCP. With errors.Is and errors.As, it matches what package net would report:
//
//	net.ErrClosed           this side has called Close
//	os.ErrDeadlineExceeded  a deadline has passed; the connection stays usable
//	syscall.ECONNREFUSED    no ndnet listener is there, on this provider
//	syscall.ECONNRESET      the peer died, or broke the protocol
//	syscall.EPIPE           a Write after CloseWrite, or after the peer's Close
//	syscall.ETIMEDOUT       the peer stopped responding
//	syscall.EADDRINUSE      the port is taken
package ndnet
