package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

// serve is the second process. It prints its address, and then a census for each
// line of its input, until that ends.
func serve(a *adapter.Adapter, address netip.Addr) error {
	listener, err := a.CreateListener()
	if err != nil {
		return err
	}
	if err := listener.Bind(netip.AddrPortFrom(address, 0)); err != nil {
		return err
	}
	if err := listener.Listen(0); err != nil {
		return err
	}
	local, err := listener.GetLocalAddress()
	if err != nil {
		return err
	}
	go traffic.ServeAll(a, listener, func(err error) {
		if !traffic.PeerLeft(err) {
			fmt.Fprintln(os.Stderr, "soak: the server:", err)
			os.Exit(1)
		}
	})
	output := json.NewEncoder(os.Stdout)
	err = output.Encode(local)
	for input := bufio.NewScanner(os.Stdin); err == nil && input.Scan(); {
		err = output.Encode(takeCensus())
	}
	if err != nil {
		return err
	}
	os.Exit(0) // closing the adapter would look like a fault to the connections that are still ending
	return nil
}

// A server is the second process, as the first sees it.
type server struct {
	address netip.AddrPort
	command *exec.Cmd
	input   io.WriteCloser
	output  *json.Decoder
}

func startServer() (*server, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &server{command: exec.Command(program, append([]string{"-server"}, os.Args[1:]...)...)}
	s.command.Stderr = os.Stderr
	if s.input, err = s.command.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.command.Start(); err != nil {
		return nil, err
	}
	s.output = json.NewDecoder(output)
	if err := s.output.Decode(&s.address); err != nil {
		return nil, fmt.Errorf("the server did not start: %w", s.stop())
	}
	return s, nil
}

func (s *server) takeCensus() (c census, err error) {
	if _, err = fmt.Fprintln(s.input); err == nil {
		err = s.output.Decode(&c)
	}
	return c, err
}

func (s *server) stop() error {
	s.input.Close()
	return s.command.Wait()
}
