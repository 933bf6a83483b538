package provider

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/netdirect-go/netdirect/nd"
)

// refusal is the error of a call that never reaches the SDK.
func refusal(status nd.Status, format string, args ...any) error {
	return &nd.Error{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// logger prints on standard error at the level that ND_LOG names, and is nil without
// that. A wrong name counts as info, which shows the SDK's complaint about it.
var logger = sync.OnceValue(func() *slog.Logger {
	name := strings.Trim(os.Getenv("ND_LOG"), " \t\"'")
	if name == "" {
		return nil
	}
	var level slog.Level
	_ = level.UnmarshalText([]byte(name))
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
})

// logFailure logs the explanation of an error, since the program gets only its status. It
// skips a bare status, which has no explanation, and a full queue, which is normal.
func logFailure(err error) {
	if _, bare := err.(nd.Status); err == nil || bare || logger() == nil { //nolint:errorlint // a wrapped status has more to tell
		return
	}
	if status := nd.StatusOf(err); status != nd.NoMoreEntries && status != nd.Canceled {
		logger().Warn("ND call failed", "error", err)
	}
}
