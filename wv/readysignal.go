package wv

import "time"

// ReadySignalPauses are the times between iWARP's ready signal and its repeats, which are
// Writes of no bytes and end once anything has arrived. Linux's siw answers a request before
// it starts to read, and then overlooks what has come in between until more arrives.
var ReadySignalPauses = [...]time.Duration{10 * time.Millisecond, 100 * time.Millisecond, time.Second}
