package adapter

import (
	"log/slog"
	"testing"
)

func TestALogLevelIsSetAsPeopleTypeIt(t *testing.T) {
	for _, value := range []string{" WARN\r", "Warning", `"warn"`} {
		log := settingsWith(t, "ND_LOG", value).device.Logger
		if log.Enabled(t.Context(), slog.LevelInfo) || !log.Enabled(t.Context(), slog.LevelWarn) {
			t.Errorf("%q is not the level warn", value)
		}
	}
}
