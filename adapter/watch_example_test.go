package adapter_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// A program that starts with the host may have to wait for its card.
func ExampleWatchAddresses() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	changes := adapter.WatchAddresses(ctx)
	for isWatching := true; isWatching; _, isWatching = <-changes {
		addresses, err := adapter.QueryAddressList(nd.QueryExcludeEmulatorAddresses)
		if err != nil {
			log.Print(err)
		} else if len(addresses) > 0 {
			fmt.Println("RDMA devices have", addresses)
			return
		}
	}
}
