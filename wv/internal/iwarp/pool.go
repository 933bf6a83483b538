package iwarp

// A pool keeps a few large buffers for links to borrow while they have traffic.
// Unlike a sync.Pool it does not make the data path allocate after a collection.
type pool[T any] chan *T

const poolSize = 16

func (p pool[T]) get() *T {
	select {
	case item := <-p:
		return item
	default:
		return new(T)
	}
}

func (p pool[T]) put(item *T) {
	select {
	case p <- item:
	default:
	}
}
