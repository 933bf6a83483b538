package faults

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

// enoughDescriptors is more than an adapter and a connection take on any provider.
const enoughDescriptors = 16

// withSpare runs work while the process can open only so many more descriptors.
func withSpare(t *testing.T, spare int, work func()) {
	t.Helper()
	var limit syscall.Rlimit
	fixture.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	fixture.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: limit.Max}))
	var hoard []int
	giveBack := func(keep int) {
		for ; len(hoard) > keep; hoard = hoard[:len(hoard)-1] {
			syscall.Close(hoard[len(hoard)-1])
		}
	}
	defer func() {
		giveBack(0)
		fixture.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	}()
	for fd, err := syscall.Dup(2); !errors.Is(err, syscall.EMFILE); fd, err = syscall.Dup(2) {
		fixture.Must(t, err)
		hoard = append(hoard, fd)
	}
	giveBack(len(hoard) - spare)
	work()
}

// Each descriptor more lets the attempt get a step further, so every step fails once.
func TestDescriptorsRunOutWhileConnecting(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		fixture.CheckLeaks(t)
		node := open(t, target)
		other, server := bystander(t, node), startPuppet(t, target).listen(orderServe)
		attempt := func() error {
			a, err := adapter.Open(target.Address, target.Options()...)
			if err != nil {
				return err
			}
			return errors.Join(visit(fixture.Context(t), &fixture.Node{Adapter: a}, server, traffic.Style{Alloc: true}), a.Close())
		}
		for spare, err := 0, error(nd.Pending); err != nil; spare++ {
			withSpare(t, spare, func() {
				err = attempt()
				other.works()
			})
			if err != nil && spare < enoughDescriptors || spare == 0 {
				fixture.Want(t, err, nd.InsufficientResources, "too many open files")
			} else {
				fixture.Must(t, err)
			}
		}
	})
}

func TestDescriptorsRunOutWhileListening(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		fixture.CheckLeaks(t)
		node, client := open(t, target), startPuppet(t, target)
		other, listener := bystander(t, node), node.Listen(0)
		for spare := range 4 {
			ctx, cancel := context.WithCancel(t.Context())
			serve := func() error {
				conn, err := traffic.Accept(ctx, node.Adapter, listener.Listener, traffic.Style{})
				if err != nil {
					return err
				}
				return errors.Join(conn.Serve(ctx), conn.Close())
			}
			tried, relieved := make(chan struct{}), make(chan struct{})
			var served func() error
			withSpare(t, spare, func() {
				served = fixture.Go(t, func() error {
					err := serve()
					if close(tried); nd.StatusOf(err) != nd.InsufficientResources {
						return err
					}
					<-relieved
					return serve() // the request may still wait
				})
				client.tell(orderVisit, listener.Address)
				other.works()
				select {
				case <-tried:
				case <-time.After(200 * time.Millisecond): // the kernel keeps a client until there is a descriptor for it
				}
			})
			close(relieved)
			// The client is served late or turned away, and never left waiting.
			if visited := client.hearOutcome(); visited != nil {
				fixture.WantOneOf(t, visited, nd.ConnectionRefused, nd.ConnectionAborted, nd.ConnectionDisconnected)
				cancel()
				fixture.Want(t, served(), nd.Canceled)
			} else {
				wantVisitOver(t, target, served())
			}
			cancel()
		}
		stillServes(t, node, listener)
	})
}
