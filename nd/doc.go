// Package nd is the vocabulary of netdirect: statuses and errors, scatter/gather
// entries, results, flags, adapter limits, and the types that carry
// asynchronous calls.
//
// Names follow Microsoft's NetworkDirect SPI v2 (ND2) without its prefixes, and constants keep
// ND2's values. A program starts with package endpoint or package adapter.
//
// Calls on an object that is nil, or that no adapter created, fail with [InvalidHandle].
// Methods without an error return a zero value, and Close does nothing.
//
// # Compatibility
//
// A program that follows the documentation keeps working. A name that the README,
// docs/ or go doc shows changes only where users gain, and CHANGELOG.md then has
// the upgrade step.
//
// Everything else may change in any release, including package wv and the SDK's own
// wire formats. A peer of another format gets a refusal that names both versions.
//
// Structs may gain fields, so use keyed literals. Enumerations, providers, counters
// and JSON objects may gain members. The texts of errors and logs may change;
// statuses and the names that MarshalText gives do not.
package nd
