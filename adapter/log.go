package adapter

import (
	"log/slog"
	"os"
	"strings"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
)

// WithLogger makes the adapter log. Failures have the level Warn. Its opening and its
// connections have Info. Attributes, and the steps of choosing a provider or connecting, have
// Debug. Nothing is logged on the data path. The handler must not call the SDK.
//
// The handler gets the adapter's records in order, on its own goroutine, so traffic never
// waits for it. Open, Close, and the calls that make or end a connection wait briefly for the
// handler, so that their records are in the log when they return. If the handler blocks, they
// wait only during its first 50 ms; Open and the adapter's Close wait during its first 250 ms.
// Once 16,384 records are waiting, new ones are dropped, and a warning gives their number.
//
// By default, or with a nil logger, the adapter is silent. Its variable is ND_LOG, which names
// the lowest level to print on standard error.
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
