// Package nd is the vocabulary of netdirect: statuses and errors, scatter/gather
// entries, results, flags, adapter limits, and the types that carry
// asynchronous calls.
//
// Names follow Microsoft's NetworkDirect SPI v2 (ND2) without its prefixes, and
// constants keep ND2's values. A program starts with package adapter.
//
// An object that is nil, or a zero value that no adapter created, fails its calls
// with [InvalidHandle]. Those without an error return zero, and Close does nothing.
//
// # Compatibility
//
// A program keeps working with every later release, and the wire formats talk to
// earlier ones. Structs may gain fields, so use keyed literals. Enumerations,
// providers, counters and JSON objects may gain members. The texts of errors and
// logs may change; statuses and the names that MarshalText gives do not.
package nd
