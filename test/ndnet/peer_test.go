package ndnet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// peerVariable turns the test binary into a client of the address that it holds. Its
// arguments are then a role, how many connections play it, and the role's own numbers.
const peerVariable = "NDNET_TEST_PEER"

// A role is what a peer does with a connection. Afterwards it closes that, and exits at once.
type role func(conn net.Conn, numbers []int) error

var roles = map[string]role{
	"echo beside probes": echoBesideProbes,
	"read beside work":   readBesideWork,
	"fill and exit":      fillAndExit,
	"write":              writeMessages,
	"write and exit": func(conn net.Conn, numbers []int) error {
		if err := writeMessages(conn, numbers); err != nil {
			return err
		}
		os.Exit(0)
		return nil
	},
	"write and hang": func(conn net.Conn, numbers []int) error {
		return errors.Join(writeMessages(conn, numbers), hang())
	},
	"hang": func(net.Conn, []int) error { return hang() },
	"copy": func(conn net.Conn, _ []int) error {
		fmt.Println("ready")
		_, err := io.Copy(os.Stdout, conn)
		return err
	},
	"read a byte": func(conn net.Conn, _ []int) error {
		_, err := conn.Read(make([]byte, 1))
		return err
	},
	"get and hang": func(conn net.Conn, _ []int) error {
		response, err := clientOn(conn).Get("http://peer/")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return hang()
	},
}

// writeMessages takes their count and their size.
func writeMessages(conn net.Conn, numbers []int) error {
	for data := bytes.NewBuffer(noise(1, numbers[0]*numbers[1])); data.Len() > 0; {
		if _, err := conn.Write(data.Next(numbers[1])); err != nil {
			return err
		}
	}
	return nil
}

// hang says "ready", and waits for the standard input to end.
func hang() error {
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func clientOn(conn net.Conn) *http.Client {
	dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	return &http.Client{Transport: &http.Transport{DialContext: dial}}
}

func runPeer(address string) {
	var numbers []int
	for _, argument := range os.Args[2:] {
		number, _ := strconv.Atoi(argument) // the test has printed it
		numbers = append(numbers, number)
	}
	var playing sync.WaitGroup
	for range numbers[0] {
		conn, err := target{Target: fixture.Target{Provider: os.Getenv("ND_PROVIDER")}}.dialContext(context.Background(), "tcp", address)
		if err != nil {
			log.Fatal(err)
		}
		playing.Go(func() {
			if err := errors.Join(roles[os.Args[1]](conn, numbers[1:]), conn.Close()); err != nil {
				log.Fatal(err)
			}
		})
	}
	playing.Wait()
	os.Exit(0)
}

// A peer is a client in another process.
type peer struct {
	*exec.Cmd
	output *bufio.Reader
}

func (on target) startPeer(t *testing.T, l net.Listener, role string, connections int, numbers ...int) peer {
	t.Helper()
	command := exec.CommandContext(t.Context(), created(os.Executable())(t), role, strconv.Itoa(connections))
	for _, number := range numbers {
		command.Args = append(command.Args, strconv.Itoa(number))
	}
	command.Env = append(os.Environ(), peerVariable+"="+l.Addr().String(), "ND_PROVIDER="+on.Provider, fmt.Sprint("ND_STRICT=", on.Strict))
	command.Stderr = os.Stderr
	created(command.StdinPipe())(t)
	p := peer{command, bufio.NewReader(created(command.StdoutPipe())(t))}
	fixture.Must(t, p.Start())
	t.Cleanup(p.kill)
	return p
}

func (p peer) kill() {
	_ = p.Process.Kill() // it may have exited
	_ = p.Wait()         // it reports the signal
}

func (p peer) readLine(t *testing.T) (line string) {
	t.Helper()
	fixture.Must(t, fixture.Go(t, func() (err error) {
		line, err = p.output.ReadString('\n')
		return err
	})())
	return line
}

func (p peer) awaitExit(t *testing.T) {
	t.Helper()
	fixture.Must(t, fixture.Go(t, p.Wait)())
}

// report has a peer say a count, and for the reader of a log also a time.
func report(count int, duration time.Duration) { fmt.Println(count, duration) }

func (p peer) readReport(t *testing.T, what string) int {
	t.Helper()
	count, duration, _ := strings.Cut(strings.TrimSpace(p.readLine(t)), " ")
	t.Logf("%s %s, in %s", count, what, duration)
	return created(strconv.Atoi(count))(t)
}
