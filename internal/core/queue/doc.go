// Package queue is the inside of queue pairs, shared receive queues and completion
// queues. It holds ND2's rules of accounting, order and notification for every provider.
//
// A request takes a slot and a credit of its queue when it is posted. The provider
// completes requests in runs and in any order. They become results in posting
// order, which frees their slots: straight in the slice of a caller that is polling,
// or else in the completion queue. The credit comes back when the program has the result.
//
// Locks are taken in this order: a pair's, a completion queue's, and then either a
// shared receive queue's or the adapter's Bindings. Never two of one kind.
package queue
