//go:build linux

package main

import (
	"math/rand/v2"
	"time"

	"github.com/netdirect-go/netdirect/transfer"
)

const (
	pageSize                    = 4096
	smallestBlock, largestBlock = 64 << 10, 1 << 20
	bulkGoroutines              = 64
	batchBlocks                 = 100_000
)

// scatter returns blocks of least to most bytes, at random pages of both pools. Every run gets the same.
func scatter(pool []byte, count, least, most int) (blocks []transfer.Block) {
	random := rand.New(rand.NewPCG(1, 1))
	pages := func(bytes int) int { return random.IntN(bytes/pageSize+1) * pageSize }
	for range count {
		size := least + pages(most-least)
		blocks = append(blocks, transfer.Block{Offset: int64(pages(len(pool) - size)), Buffer: pool[pages(len(pool)-size):][:size]})
	}
	return blocks
}

func bulkBlocks(pool []byte) []transfer.Block {
	return scatter(pool, 4*bulkGoroutines, smallestBlock, largestBlock)
}

func sizeOf(blocks []transfer.Block) (size int) {
	for _, b := range blocks {
		size += len(b.Buffer)
	}
	return size
}

// repeat warms up, and then returns the mean time of step in seconds.
func repeat(step func() error) (seconds float64, _ error) {
	for _, limit := range []time.Duration{*duration / 2, *duration} {
		start, count := time.Now(), 0
		for ; count == 0 || time.Since(start) < limit; count++ {
			if err := step(); err != nil {
				return 0, err
			}
		}
		seconds = time.Since(start).Seconds() / float64(count)
	}
	return seconds, nil
}

// timeBlocks measures the works that one goroutine does, given a way to move blocks.
func timeBlocks(pool []byte, move func([]transfer.Block) error) (figures, error) {
	blocks, rounds := []transfer.Block{{Buffer: pool}}, 1
	switch *workName {
	case "bulk":
		blocks = bulkBlocks(pool)
	case "batch":
		blocks = scatter(pool, batchBlocks, pageSize, pageSize)
	case "lone":
		blocks, rounds = scatter(pool, 1, pageSize, pageSize), 100 // so that reading the clock does not count
	}
	seconds, err := repeat(func() (err error) {
		for i := 0; i < rounds && err == nil; i++ {
			err = move(blocks)
		}
		return err
	})
	seconds /= float64(rounds)
	return figures{"bytes_per_sec": float64(sizeOf(blocks)) / seconds, "block_ns": seconds * 1e9 / float64(len(blocks))}, err
}
