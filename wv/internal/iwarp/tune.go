package iwarp

import "github.com/netdirect-go/netdirect/wv/internal/soft"

const off = soft.Off

const (
	xBurst = 1 << (16 + iota)
	xReply
	xUnwatch
	xSmallRun
	xBorrow
	xDirect
	xPeek
)
