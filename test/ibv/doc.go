// Package ibv tests, on real devices and through the public API, what only the
// ibv provider has to get right. The conformance suite covers the rest.
package ibv
