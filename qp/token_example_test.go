package qp_test

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
)

// A server sends a window's address and token in a message, as ND2 programs do, and its client Reads the window.
func Example_tokenExchange() {
	a, client, server := connect()
	defer a.Close()

	inbox := make([]byte, 12)
	_, inboxSGE := register(a, inbox, nd.MRAllowLocalWrite)
	check(client.Receive(nil, inboxSGE))

	record := []byte("secret, public")
	region, _ := register(a, record, 0)
	check(offer(server, region, must(a.CreateMemoryWindow()), record[8:]))
	check(nextResult(client).Err())

	copied := make([]byte, 6)
	_, sge := register(a, copied, nd.MRAllowLocalWrite|nd.MRRDMAReadSink)
	check(readOffered(context.Background(), client, inbox, sge))
	fmt.Printf("%s\n", copied)
	// Output: public
}

// offer lets the peer Read buffer, which is a part of region.
func offer(pair *qp.QueuePair, region *mr.MemoryRegion, window *mr.MemoryWindow, buffer []byte) error {
	if err := pair.Bind(nil, region, window, buffer, nd.OpAllowRead); err != nil {
		return err
	}
	message := binary.LittleEndian.AppendUint64(nil, mr.Address(buffer))
	message, err := window.GetRemoteToken().AppendBinary(message)
	if err != nil {
		return err
	}
	return pair.Send(nil, []nd.SGE{{Buffer: message}}, nd.OpInline) // needs an InlineDataSize of 12
}

// readOffered fills sge from the memory that message describes.
func readOffered(ctx context.Context, pair *qp.QueuePair, message []byte, sge []nd.SGE) error {
	var token nd.RemoteToken
	if err := token.UnmarshalBinary(message[8:12]); err != nil {
		return err
	}
	if err := pair.Read(nil, sge, binary.LittleEndian.Uint64(message), token, 0); err != nil {
		return err
	}
	results := make([]nd.Result, 1)
	if _, err := pair.Config().InitiatorCQ.Wait(ctx, results); err != nil {
		return err
	}
	return results[0].Err()
}
