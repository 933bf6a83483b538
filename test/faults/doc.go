// Package faults tests what becomes of connections when a process is killed,
// stopped, starved or pestered, or a link goes silent. Each peer is a process of
// its own: a puppet, which is the test program run again.
package faults
