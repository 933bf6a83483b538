package ndnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// inThreadsNetwork runs work on a thread with a network of its own, which has this address.
func inThreadsNetwork(t *testing.T, address string, work func() error) error {
	return fixture.Go(t, func() error {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		ip := exec.Command("ip", "-batch", "-")
		ip.Stdin = strings.NewReader("link set lo up\naddress add " + address + "/32 dev lo\n")
		if err := ip.Run(); err != nil {
			return err
		}
		return work()
	})()
}

func serveText(l net.Listener, text string) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		fmt.Fprint(conn, text)
		conn.Close()
	}
}

func (on target) wantText(ctx context.Context, address, want string) error {
	conn, err := on.dialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if got, err := io.ReadAll(conn); err != nil || string(got) != want {
		return fmt.Errorf("%s answers with %q, want %q: %w", address, got, want, err)
	}
	return nil
}

func TestDialAndListenUseTheThreadsNetwork(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		configure(t, "address add "+plainHost+"/32 dev lo")
		ctx := fixture.Context(t)
		for _, on := range []target{reference, byDefault, overIWARP} {
			for _, host := range []string{"127.0.0.1", plainHost} {
				outer := on.listenAt(t, host+":0")
				address := outer.Addr().String()
				go serveText(outer, "the process's")
				held := on.dial(t, address) // which keeps its adapter open
				err := inThreadsNetwork(t, plainHost, func() error {
					for range 4 { // The process's dials leave queue pairs for the next, which the thread must not get.
						if err := fixture.Go(t, func() error { return on.wantText(ctx, address, "the process's") })(); err != nil {
							return err
						}
						if err := on.wantText(ctx, address, ""); !errors.Is(err, unix.ECONNREFUSED) {
							return fmt.Errorf("before the thread listens: %w", err)
						}
					}
					inner, err := on.tryListen(ctx, address)
					if err != nil {
						return err
					}
					defer inner.Close()
					go serveText(inner, "the thread's")
					return on.wantText(ctx, address, "the thread's")
				})
				if err = errors.Join(err, on.wantText(ctx, address, "the process's"), held.Close()); err != nil {
					t.Errorf("provider %q: %v", on.Provider, err)
				}
			}
		}
	})
}

// The thread has the device's address, but neither the device nor a listener.
func TestThreadOfAnotherNetworkReachesNoDevice(t *testing.T) {
	testenv.NeedDevices(t)
	testenv.NeedPeer(t) // which only the guest has, where the tests may change the system
	eachOf(t, targetsThat(func(on target) bool { return on.isTransport() && on.IsDevice() }), func(t *testing.T, on target) {
		l, ctx := on.listen(t), fixture.Context(t)
		go serveText(l, "the process's")
		fixture.Must(t, byDefault.wantText(ctx, l.Addr().String(), "the process's"))
		err := inThreadsNetwork(t, on.Address.String(), func() error { return byDefault.wantText(ctx, l.Addr().String(), "") })
		if !errors.Is(err, unix.ECONNREFUSED) {
			t.Errorf("got %v, want a refusal", err)
		}
	})
}
