package soft

// pass moves what can be moved now, inbound too if asked, and carries out any
// end. The lock is held.
func (q *QueuePair) pass(receive bool) (moved bool) {
	if q.state == linked {
		q.inPass = true
		if receive {
			if q.again.Load() {
				q.again.Store(false)
			}
			moved = q.receivePass()
		}
		for q.state == linked && (q.HasMessages() || q.backlog) {
			moved = q.link.Transmit() || moved
			q.unpin()
			if q.waiting.Head == nil || !q.runLocal() {
				break
			}
			moved = true
		}
		q.unpin()
	}
	return q.endPass(moved)
}

func (q *QueuePair) endPass(moved bool) bool {
	q.inPass = false
	if q.state == ending {
		q.finish()
		return true
	}
	if moved && !q.active.Load() {
		q.active.Store(true)
	}
	return moved
}

// Again asks for another pass soon.
func (q *QueuePair) Again() { q.again.Store(true) }

// kick has a pass run, by a poller or a goroutine. It takes no lock.
func (q *QueuePair) kick() {
	q.Again()
	if !q.hot.Load() {
		q.schedule()
	}
}

func (q *QueuePair) schedule() {
	if q.serving.CompareAndSwap(false, true) {
		q.device.serving.Add(1)
		go q.serve()
	}
}

// settle makes sure, after a pass, that a cold pair's next one will come.
func (q *QueuePair) settle() {
	if q.state != linked || q.hot.Load() {
		return
	}
	if !q.again.Load() {
		q.link.Sleep()
	}
	if q.again.Load() {
		q.schedule()
	}
}

// Serve runs a pass on behalf of an event, after before, which may be nil. No
// lock may be held. It does nothing unless the pair is connected.
func (q *QueuePair) Serve(before func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.state != linked {
		return
	}
	if before != nil {
		before()
	}
	if q.pass(true) && q.state == linked && !q.hot.Load() && !q.heat() {
		q.noteRecent()
		for _, c := range q.cqs {
			c.coldChecks.Store(coldChecksAfterTraffic)
		}
	}
	q.settle()
}

// poll is a poller's visit to a hot pair.
func (q *QueuePair) poll() bool {
	if !q.again.Load() && !q.link.Ready() || !q.mu.TryLock() {
		return false
	}
	moved := q.pass(true)
	q.settle() // it may have turned cold just now
	q.mu.Unlock()
	return moved
}
