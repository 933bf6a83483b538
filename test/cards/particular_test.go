//go:build linux && cgo && !race

package cards

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestLockedMemoryIsNoLimitOfTheCard(t *testing.T) {
	onCards(t, []card{mlx5, intel}, func(t *testing.T, _ card) {
		want := open(t).Info
		for _, lockable := range []int{8 << 20, 128 << 10} {
			t.Setenv("STANDIN_LOCKABLE", fmt.Sprint(lockable))
			node := open(t)
			fixture.Equal(t, fmt.Sprintf("the limits with %d bytes to lock", lockable), node.Info, want)
			if lockable < 1<<20 {
				config := widest(node, 1)
				config.ReceiveCQ, config.InitiatorQueueDepth = config.InitiatorCQ, want.MaxInitiatorQueueDepth
				_, err := node.Adapter.CreateQueuePair(config)
				fixture.Want(t, err, nd.InsufficientResources)
			}
		}
	})
}

func TestTheProgramHasTheLastWordOnOrder(t *testing.T) {
	onCards(t, []card{mlx5, broadcom}, func(t *testing.T, _ card) {
		for value, want := range map[string]nd.AdapterFlags{"1": nd.AdapterInOrderDMA, " Off": 0} { //nolint:gocritic // the space is part of the input
			t.Setenv("ND_IN_ORDER_DMA", value)
			fixture.Equal(t, "the flag with "+value, open(t).Info.AdapterFlags&nd.AdapterInOrderDMA, want)
		}
	})
}

// The stand-in refuses a queue pair whose completions may carry data.
func TestMessagesStayOutOfCompletionsInThisProcessOnly(t *testing.T) {
	const variable = "MLX5_SCATTER_TO_CQE"
	onCards(t, []card{mlx5}, func(t *testing.T, _ card) {
		node := open(t)
		config := qp.Config{ReceiveCQ: node.NewCQ(0), InitiatorCQ: node.NewCQ(0)}
		node.NewEnd(config)
		if value, isSet := os.LookupEnv(variable); isSet {
			t.Errorf("child processes get %s=%s", variable, value)
		}
		t.Setenv(variable, "1")
		_, err := node.Adapter.CreateQueuePair(config)
		fixture.Want(t, err, nd.Unsuccessful)
	})
}

// The stand-in refuses a Connect that asks the peer for another count of retries.
func TestSendsToAHIP08RetryWithoutEnd(t *testing.T) {
	const bounded, endless = "6", "7"
	onCards(t, []card{hisilicon, mlx5}, func(t *testing.T, c card) {
		t.Setenv("STANDIN_RNR_RETRIES", map[card]string{hisilicon: endless, mlx5: bounded}[c])
		connect(t, 1)
	})
}

// Chelsio's library drops the fence of a Write. Inline bytes show what it was given.
func TestAFencedWriteWaitsForReads(t *testing.T) {
	onCards(t, []card{chelsio}, func(t *testing.T, _ card) {
		client, server := connect(t, 8)
		near, far := client.Zeros(8), server.Zeros(64)
		must(t, client.Read(nil, near.All(), far.At(0), far.Token(), 0))
		for _, fence := range []nd.OpFlags{0, nd.OpReadFence} {
			text := fmt.Appendf(nil, "with flags %d", fence)
			must(t, client.Write(nil, []nd.SGE{{Buffer: text}}, far.At(0), far.Token(), nd.OpInline|fence))
			fixture.Equal(t, fmt.Sprintf("the card has the Write %s", text), bytes.Contains(cardMemory(t), text), fence == 0)
		}
		wereTaken(t, client, server, 3, 0)
	})
}

// cardMemory returns all that the libraries have mapped from the stand-in.
func cardMemory(t *testing.T) (all []byte) {
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	memory, err := os.Open("/proc/self/mem")
	must(t, err)
	defer memory.Close()
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, "memfd:card") {
			var from, to int64
			_, err := fmt.Sscanf(line, "%x-%x", &from, &to)
			must(t, err)
			part := make([]byte, to-from)
			_, err = memory.ReadAt(part, from)
			must(t, err)
			all = append(all, part...)
		}
	}
	return all
}
