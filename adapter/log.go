package adapter

import (
	"log/slog"
	"os"
	"strings"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

// WithLogger has the adapter log failures at level Warn, its opening and its
// connections at Info, and attributes and each step of a choice or a connection at
// Debug. Nothing is logged on the data path. The handler must not call the SDK.
//
// The handler gets the adapter's records in order, on a goroutine of its own, so
// traffic never waits for it. If it keeps up, it has had a record by the time
// that Open, Close, or a call that makes or ends a connection reports the event.
// If it blocks, such calls wait during the first 50 ms, and Open and the
// adapter's Close during the first 250 ms. Once 16,384 records are waiting, new
// ones are dropped, and a warning gives their number.
//
// The default, and nil, is silence. Its variable is ND_LOG, which names the
// lowest level to print on standard error.
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.device.Logger = logger } }

func loggerFromEnvironment(s *settings) error {
	text := os.Getenv("ND_LOG")
	if plain(text) == "" {
		return nil
	}
	var level slog.Level
	if level.UnmarshalText([]byte(strings.Replace(plain(text), "warning", "warn", 1))) != nil {
		return fault.New(nd.InvalidParameter, "ND_LOG is %q, and must be debug, info, warn or error", text)
	}
	s.device.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	return nil
}

// logOpened logs what was opened, if there is a logger.
func logOpened(inner *device.Adapter) {
	if inner.LogQueue == nil {
		return
	}
	device := inner.Device.DeviceInfo()
	if device.Name == "" {
		inner.Log.Info("adapter opened")
	} else {
		inner.Log.Info("adapter opened", "device", device.Name)
	}
	attributes := []any{"limits", inner.Info, "device", device}
	if port, err := inner.Device.Port(); err == nil {
		attributes = append(attributes, "port", port)
	}
	inner.Log.Debug("adapter attributes", attributes...)
}
