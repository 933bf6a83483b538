// Package cables joins two processes, each in a network namespace of its own, by virtual
// cables that can be slowed, silenced and pulled. It needs Linux, iproute2 and nsenter.
package cables
