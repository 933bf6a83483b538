// Package hardware is what the providers for RDMA devices share. It keeps the cursors of
// work queues, routes completions to them, delivers those that nobody polls for, and takes
// the requests back when a connection ends.
//
// A provider embeds each type of this package in one of its own, which implements the
// matching driver interface with calls to its device.
//
// Locks are taken in this order: completion queue, queue pair, shared receive queue.
package hardware
