package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

// startRedis returns the socket of a server that stores nothing, and has no TCP port.
func startRedis(ctx context.Context, t *testing.T) net.Addr {
	t.Helper()
	folder := t.TempDir()
	socket := &net.UnixAddr{Net: "unix", Name: filepath.Join(folder, "socket")}
	server := exec.CommandContext(ctx, testenv.NeedProgram(t, "redis-server"), "--port", "0", "--unixsocket", socket.Name, "--dir", folder, "--save", "")
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // which reports that ctx has killed it
	for {
		conn, err := net.DialUnix("unix", nil, socket)
		if err == nil {
			conn.Close()
			return socket
		} else if ctx.Err() != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestRedis(t *testing.T) {
	eachRoute(t, func(t *testing.T, ctx context.Context, r *route) {
		options := redis.Options{Addr: r.proxy(t, startRedis(ctx, t)), Dialer: r.dialer.DialContext, DialTimeout: patience, ReadTimeout: patience}
		client := redis.NewClient(&options)
		defer client.Close()

		eachSizeAtOnce(t, func(data []byte) error {
			key := fmt.Sprint(len(data))
			if err := client.Set(ctx, key, data, 0).Err(); err != nil {
				return err
			}
			got, err := client.Get(ctx, key).Bytes()
			if err == nil && !bytes.Equal(got, data) {
				return errChanged
			}
			return err
		})

		const increments = 10_000
		pipeline := client.Pipeline()
		for range increments {
			pipeline.Incr(ctx, "count")
		}
		_, err := pipeline.Exec(ctx)
		must(t, err)

		// The server closes the client's idle connections, and the client must take new ones.
		other := redis.NewClient(&options)
		defer other.Close()
		must(t, other.ClientKillByFilter(ctx, "TYPE", "normal").Err())
		for count, err := client.Get(ctx, "count").Int(); count != increments; count, err = client.Get(ctx, "count").Int() {
			if err == nil || ctx.Err() != nil {
				t.Fatalf("the count is %d: %v", count, err)
			}
		}

		subscription := client.Subscribe(ctx, "news")
		defer subscription.Close()
		_, err = subscription.Receive(ctx)
		must(t, err)
		if _, err := subscription.ReceiveTimeout(ctx, time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("without news, the subscription has %v", err)
		}
		must(t, other.Publish(ctx, "news", "after a timeout").Err())
		message, err := subscription.ReceiveMessage(ctx)
		if must(t, err); message.Payload != "after a timeout" {
			t.Errorf("the news is %q", message.Payload)
		}
	})
}
