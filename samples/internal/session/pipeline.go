package session

import "github.com/netdirect-go/netdirect/nd"

// A chain saves doorbells and results, but the peer sees nothing of it until it
// is complete, so it must not grow long.
const (
	maxChainRequests = 64
	maxChainBytes    = 64 << 10
)

// A Pipeline paces a stream of requests. It groups them into chains, each of
// which costs one doorbell and has one result.
type Pipeline struct {
	room   int // requests that may still be posted
	chain  int // requests in a chain
	linked int // requests in the chain being built
	done   int // requests whose chain has had its result
}

// NewPipeline returns a pipeline for up to depth outstanding requests of a size.
func NewPipeline(depth, size int) Pipeline {
	// With two chains or more, one is under way while the next is built.
	return Pipeline{room: depth, chain: max(1, min(depth/2, maxChainRequests, maxChainBytes/size))}
}

// HasRoom reports whether another request may be posted.
func (p *Pipeline) HasRoom() bool { return p.room > 0 }

// Next counts a request and returns its flags. A stream must end with a request
// from outside the pipeline, without these flags, to finish its last chain.
func (p *Pipeline) Next() nd.OpFlags {
	p.room--
	if p.linked++; p.linked < p.chain {
		return nd.OpDefer | nd.OpSilentSuccess
	}
	p.linked = 0
	return 0
}

// Retire counts the result of a chain.
func (p *Pipeline) Retire() { p.room, p.done = p.room+p.chain, p.done+p.chain }

// Done returns how many requests are known to have completed.
func (p *Pipeline) Done() int { return p.done }
