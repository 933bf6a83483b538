// Package queue is the inside of queue pairs, shared receive queues and completion
// queues. It holds ND2's rules of accounting, order and notification for every provider.
//
// A post fills a slot of a [wv.WorkQueue], and the provider later marks it done. The result
// waits in that slot. A goroutine that is polling takes it from there at once. Otherwise the
// completion queue notes which work queue has the next results, and a later poll takes them.
// Only the results of a shared receive queue are copied into the completion queue.
//
// Locks are taken in this order: a pair's, and then one of a completion queue, a shared
// receive queue or the adapter's Bindings. Never two of one kind.
package queue
