package queue

// A chain is a pair that may hold requests with nd.OpDefer, as one of its
// completion queues knows it. The next poll or wait there releases them.
type chain struct {
	pair  *Pair
	queue *workQueue
}

// announceChain tells both completion queues of the pair's chain. The lock is held.
func (p *Pair) announceChain() {
	for _, w := range [...]*workQueue{&p.sends, &p.receives} {
		if !w.chained {
			w.chained = true
			w.cq.addChain(chain{p, w})
		}
	}
}

func (c chain) release() {
	c.pair.mu.Lock()
	defer c.pair.mu.Unlock()
	c.queue.chained = false
	c.pair.releaseHeld()
}

func (c *CompletionQueue) addChain(added chain) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.chains = append(c.chains, added)
	c.hasChains.Store(true)
}

// releaseChains releases the chains that are deferred now. It does not go on for
// ever with those that other goroutines defer meanwhile.
func (c *CompletionQueue) releaseChains() {
	for next, index := c.takeChain(anyChain); index >= 0; next, index = c.takeChain(index) {
		next.release()
	}
}

const anyChain = 1 << 30

// takeChain removes the last chain that stands before an index. It returns that
// with its own index, or -1.
func (c *CompletionQueue) takeChain(before int) (taken chain, index int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.chains) - 1
	index = min(before-1, last)
	if index < 0 {
		c.hasChains.Store(last >= 0)
		return chain{}, -1
	}
	taken = c.chains[index]
	c.chains[index], c.chains[last] = c.chains[last], chain{}
	c.chains = c.chains[:last]
	return taken, index
}
