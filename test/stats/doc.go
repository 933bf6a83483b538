// Package stats tests what connections tell of themselves: through QueuePair.Stats,
// Adapter.Connections and package nddebug. Package faults has the case of a stopped peer.
package stats
