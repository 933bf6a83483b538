// Package ndnet runs net.Conn and net.Listener over RDMA, so that net/http,
// crypto/tls, gRPC and io.Copy need only another dial and listen call. It works on
// every provider, and chooses one by the local address, as package adapter does.
//
// Both ends must use it, unless [ListenConfig.AcceptTCP] or [Dialer.FallbackTCP] lets
// plain TCP stand in. Two ends that have no card and share no host also use plain TCP,
// unless one names iwarp. [ProviderOf] tells what carries a connection.
//
// # Connections
//
// A connection is a reliable byte stream with flow control, as TCP's is. Its
// addresses are *net.TCPAddr, and it can be closed for writing alone:
//
//	conn.(interface{ CloseWrite() error }).CloseWrite()
//
// Write returns once its bytes no longer depend on this process, so Close has none to wait
// for, and an exit loses none. To its peer, a process that exits without Close has died.
//
// A Read or Write that has to wait polls briefly, and then sleeps. Neither
// allocates, and idle connections use no CPU.
//
// # Errors
//
// Read returns io.EOF once it has returned all that the peer wrote before its
// Close or CloseWrite. Every other error, but for those of a plain TCP connection, is
// a *net.OpError that has an [nd.Status], and with errors.Is and errors.As matches what
// package net would report:
//
//	net.ErrClosed           this side has called Close
//	os.ErrDeadlineExceeded  a deadline has passed; the connection stays usable
//	syscall.ECONNREFUSED    no ndnet listener is there, on this provider
//	syscall.ECONNRESET      the peer died, or broke the protocol
//	syscall.EPIPE           a Write after CloseWrite, or after the peer's Close
//	syscall.ETIMEDOUT       the peer stopped responding
//	syscall.EADDRINUSE      the port is taken
package ndnet
