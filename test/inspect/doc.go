// Package inspect tests what adapters tell of themselves: the list, attributes,
// counters and the log; and caps on the rate.
package inspect
