package compat

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var listening = regexp.MustCompile(`^Listening on (\S+)`)

// run runs the program in a folder of the module as a server and as its client.
// Each gets the provider, its role, its own arguments and the address. Both must
// exit with status 0.
func (p pairing) run(t *testing.T, folder string, serverArgs, clientArgs []string) {
	t.Helper()
	serverProgram, clientProgram := p.server.program(t, folder), p.client.program(t, folder)
	ctx, stop := context.WithTimeout(t.Context(), fixture.Patience)
	defer stop()
	command := func(program, role string, args []string, address string) *exec.Cmd {
		c := exec.CommandContext(ctx, program, slices.Concat([]string{"--provider", p.provider, role}, args, []string{address})...)
		c.Env = append(os.Environ(), "ND_STRICT=0") // Some Sends must wait for their Receives.
		return c
	}

	server := command(serverProgram, "-s", serverArgs, "127.0.0.1:0")
	pipe, err := server.StdoutPipe()
	fixture.Must(t, err)
	server.Stderr = server.Stdout
	fixture.Must(t, server.Start())
	var serverOutput bytes.Buffer
	lines := bufio.NewScanner(io.TeeReader(pipe, &serverOutput))
	var address []string
	for address == nil && lines.Scan() {
		address = listening.FindStringSubmatch(lines.Text())
	}
	serverDone := make(chan error, 1)
	go func() {
		_, _ = serverOutput.ReadFrom(pipe) // Wait reports what went wrong.
		serverDone <- server.Wait()
	}()
	if address == nil {
		err := <-serverDone
		t.Fatalf("%v did not listen: %v\n%s", server, err, &serverOutput)
	}

	client := command(clientProgram, "-c", clientArgs, address[1])
	clientOutput, clientErr := client.CombinedOutput()
	if clientErr != nil {
		// The server gets a moment to say what it saw, but may still be waiting for a client.
		defer time.AfterFunc(time.Second, stop).Stop()
	}
	if serverErr := <-serverDone; serverErr != nil || clientErr != nil {
		t.Fatalf("%v: %v\n%s\n%v: %v\n%s", server, serverErr, &serverOutput, client, clientErr, clientOutput)
	}
}
