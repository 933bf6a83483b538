package main

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestShortSoak(t *testing.T) {
	program := testenv.Binary(t, "test/soak")
	for _, target := range fixture.Targets() {
		if target.Strict || target.Address.Is6() {
			continue
		}
		t.Run(target.Name, func(t *testing.T) {
			command := exec.CommandContext(t.Context(), program, "-provider", target.Provider, "-address", target.Address.String(), "-duration", "1s")
			command.Env = append(os.Environ(), "ND_CRC="+strconv.FormatBool(target.CRC))
			output, err := command.CombinedOutput()
			if err != nil || !regexp.MustCompile(`(?m)^1s on `+target.Provider+`: [1-9]\d+ connections, [1-9]\d+ rounds`).Match(output) {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}

func TestGaugeFindsEachKindOfGrowth(t *testing.T) {
	base := census{Goroutines: 5, Heap: 1 << 20, Descriptors: 9, Mappings: 30, Resident: 1 << 24}
	for name, grow := range map[string]func(*census){
		"goroutines":  func(c *census) { c.Goroutines++ },
		"descriptors": func(c *census) { c.Descriptors += 2 },
		"mappings":    func(c *census) { c.Mappings += 100 },
		"heap":        func(c *census) { c.Heap += 10 << 20 },
		"resident":    func(c *census) { c.Resident += 50 << 20 },
	} {
		now := base
		g := gauge{take: func() (census, error) { return now, nil }}
		_, err := g.check()
		fixture.Must(t, err)
		grow(&now)
		if _, err := g.check(); err == nil {
			t.Errorf("growth of the %s went unnoticed", name)
		}
	}
}
