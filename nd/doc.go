// Package nd is the vocabulary of netdirect: statuses and errors, scatter/gather
// entries, results, flags, adapter limits, and the types that carry
// asynchronous calls.
//
// Names follow Microsoft's NetworkDirect SPI v2 (ND2) without its prefixes, and
// constants keep ND2's values. A program starts with package adapter.
package nd
