package shm

import "github.com/netdirect-go/netdirect/wv/internal/soft"

const off = soft.Off

const (
	xReplyWait = 1 << iota
	xLone
	xCaughtUp
	xAckLook
	xWillWrite
	xWriteAhead
	xStores
	xUncached
	xSplit
	xBehind
	xPrefetchCopy
	xRide
)

const maxLikely = 768

func likelySize(lastSize uint64) uint64 {
	if lastSize > maxLikely {
		return lineSize
	}
	return lastSize
}
