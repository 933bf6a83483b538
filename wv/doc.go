// Package wv is the verbs layer, in the place that WinVerbs has under ND2: the
// work queues that a queue pair shares with a provider, and the interfaces that
// a provider implements. Programs use package adapter instead, since this one
// may change in any release.
//
// ND2's rules live above this package. By the time a provider sees a call, its
// arguments are within the limits that the provider reported, no queue is over
// its depth, and objects are closed once, children first. A provider only moves
// work requests. It reports back to the owner that it was given with each object.
//
// Every error has an nd.Status, and says what was wrong and the remedy; the
// layer above adds the operation.
//
// # Locks
//
// A queue pair and its owner share one mutex, so that a post costs one lock.
// So do a shared receive queue and its owner. Each method says whether that
// lock is held. A queue pair's lock may be held while taking a shared receive
// queue's, never the reverse, and never two queue pairs' at once. All other
// methods may be called concurrently.
package wv
