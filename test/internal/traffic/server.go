package traffic

import (
	"context"
	"errors"
	"sync"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
)

// ServeAll serves the listener's connections, in each style in turn, and reports
// how each ended or why it never began. It returns once the listener is closed
// and they have all ended.
func ServeAll(a *adapter.Adapter, listener *cm.Listener, report func(error)) {
	var serving sync.WaitGroup
	defer serving.Wait()
	for n := 0; ; n++ {
		c, err := Accept(context.Background(), a, listener, StyleOf(n))
		if err == nil {
			serving.Go(func() {
				cause := c.Serve(context.Background())
				if err := c.Close(); err != nil {
					cause = errors.New("closing a connection: " + err.Error())
				}
				report(cause)
			})
		} else if _, closed := listener.GetLocalAddress(); closed != nil {
			return
		} else {
			report(err)
		}
	}
}

// PeerLeft reports whether err says that the peer disconnected or went away.
func PeerLeft(err error) bool {
	status := nd.StatusOf(err)
	return status == nd.ConnectionDisconnected || status == nd.ConnectionAborted
}
