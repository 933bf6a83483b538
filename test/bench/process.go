//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

const (
	module = "github.com/netdirect-go/netdirect"
	// runLimit ends a program that hangs.
	runLimit = 5 * time.Minute
	// startTime lets a server listen before its client starts, which gets several tries.
	startTime   = 20 * time.Millisecond
	clientTries = 100
)

// output runs a command, and returns what it printed.
func output(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// duo runs a server and its client, each pinned, and returns what the client printed.
func (b *bench) duo(server, client []string) (printed string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), runLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", b.cpus[0]}, server...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return "", err
	}
	for range clientTries {
		time.Sleep(startTime)
		printed, err = output(append([]string{"taskset", "-c", b.cpus[1]}, client...)...)
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "refused") {
			break
		}
	}
	if err != nil {
		cancel()
	}
	if serverErr := cmd.Wait(); serverErr != nil {
		_, _ = os.Stderr.Write(stderr.Bytes())
		if err == nil {
			err = fmt.Errorf("%s: %w", strings.Join(server, " "), serverErr)
		}
	}
	return printed, err
}

// onOneCore returns a bench that pins the server to the client's processor.
func (b *bench) onOneCore() *bench {
	shared := *b
	shared.cpus[0] = b.cpus[1]
	return &shared
}

// somePort returns a port below those that the system hands out.
func somePort() string { return strconv.Itoa(20000 + rand.IntN(10000)) }

// field returns a number from the JSON object on the last line of a program's output.
func field(printed, key string) (float64, error) {
	lines := strings.Split(strings.TrimSpace(printed), "\n")
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &object); err != nil {
		return 0, fmt.Errorf("%q: %w", printed, err)
	}
	value, err := strconv.ParseFloat(string(object[key]), 64)
	if err != nil {
		return 0, fmt.Errorf("no %s in %q", key, printed)
	}
	return value, nil
}
