package ndcopy

import (
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const eagerLimit, pieceSize = 8072, 256 << 10

func TestFiles(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		sizes := []int{0, 1, eagerLimit, eagerLimit + 1, pieceSize, pieceSize + 1, 20*pieceSize + 12345}
		if !on.IsDevice() {
			sizes = append(sizes, 40<<20+7)
		}
		s, want := on.serve(t, "--count", strconv.Itoa(len(sizes))), files{}
		for i, size := range sizes {
			name, data := fmt.Sprint("größe ", size), noise(i, size)
			var output strings.Builder
			client := s.client("-f", newFile(t, name, data))
			client.Stdout = &output
			client.start().exits(0)
			summary := fmt.Sprintf("%d bytes, CRC32C %08x", size, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
			if !strings.Contains(output.String(), summary) {
				t.Errorf("%q does not say %q", &output, summary)
			}
			want[name] = data
		}
		s.exits(0)
		s.holds(want)
	})
}

// A pipe yields pieces of every size, so eager ones follow Reads that are under way.
func TestStandardInput(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		s, data := on.serve(t), noise(1, 3<<20)
		client, input := s.begin("piped", data[:10])
		for rest, i := data[10:], 0; len(rest) > 0; i++ {
			n, err := input.Write(rest[:min(len(rest), 1<<(i%18))])
			fixture.Must(t, err)
			rest = rest[n:]
		}
		fixture.Must(t, input.Close())
		client.exits(0)
		s.holds(files{"piped": data})
	})
}

// The server takes 32 at once. All of those are shown to be under way, and the rest wait.
func TestManyClients(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		atOnce, waiting := 32, 3
		if on.IsDevice() {
			atOnce = 4
		}
		s, want := on.serve(t, "--count", strconv.Itoa(atOnce+waiting)), files{}
		var clients []*process
		inputs := make(map[string]io.WriteCloser)
		for i := range atOnce + waiting {
			var client *process
			name := strconv.Itoa(i)
			if want[name] = noise(i, 600_000+i); i < atOnce {
				client, inputs[name] = s.begin(name, want[name][:i+1])
			} else {
				client = s.send(name, want[name])
			}
			clients = append(clients, client)
		}
		for i := range atOnce {
			go func(input io.WriteCloser, rest []byte) {
				_, _ = input.Write(rest) // the files tell
				input.Close()
			}(inputs[strconv.Itoa(i)], want[strconv.Itoa(i)][i+1:])
		}
		for _, client := range clients {
			client.exits(0)
		}
		s.exits(0)
		s.holds(want)
	})
}

func TestOverwrite(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		s := on.serve(t)
		slow, input := s.begin("file", []byte("slow"))
		s.send("file", []byte("first")).exits(0)
		s.send("file", noise(1, 4*pieceSize)).exits(1, "exists", "--overwrite")
		fixture.Must(t, input.Close())
		slow.exits(1, "exists")
		s.holds(files{"file": []byte("first")})

		s = on.serveIn(t, s.folder, nil, "--overwrite")
		slow, input = s.begin("file", []byte("second"))
		old, err := os.ReadFile(filepath.Join(s.folder, "file"))
		fixture.Must(t, err)
		fixture.Equal(t, "the file meanwhile", string(old), "first")
		fixture.Must(t, input.Close())
		slow.exits(0)
		s.holds(files{"file": []byte("second")})
	})
}

func TestUsage(t *testing.T) {
	on := target{fixture.Targets()[0]}
	for line, phrase := range map[string]string{
		"127.0.0.1":                     "either -s or -c",
		"-s":                            "an address",
		"-c 127.0.0.1":                  "--name",
		"-s -f x 127.0.0.1":             "for the client",
		"-c -f x --overwrite 127.0.0.1": "for the server",
	} {
		on.command(t, nil, strings.Fields(line)...).start().exits(2, phrase)
	}
}
