// Package queue is the table of outstanding requests, and the inside of the
// queue pairs, shared receive queues and completion queues that share it. It
// holds ND2's rules of accounting, order and notification for every provider.
//
// A request takes a slot when it is posted. The provider completes slots in any
// order; they retire in posting order into the completion queue's ring, and
// stop counting against the depth when the program takes their results.
//
// A pair's lock comes before a shared receive queue's, a completion queue's and
// the adapter's Bindings. No two of those are held at once.
package queue
