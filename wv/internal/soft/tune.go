package soft

import (
	"os"
	"strconv"
)

// Off is temporary.
var Off, _ = strconv.ParseUint(os.Getenv("ND_OFF"), 0, 64)
