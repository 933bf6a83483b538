//go:build linux

package ibv

import "sync"

// A registry is a map with a lock of its own. Its zero value is empty.
type registry[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

func (r *registry[K, V]) add(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.entries = map[K]V{}
	}
	r.entries[key] = value
}

// remove must come before the object is destroyed, after which its key may be reused.
func (r *registry[K, V]) remove(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.entries, key)
}

// find returns the zero value for an unknown key.
func (r *registry[K, V]) find(key K) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries[key]
}

// takeAll empties the registry.
func (r *registry[K, V]) takeAll() (entries map[K]V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries, r.entries = r.entries, nil
	return entries
}
