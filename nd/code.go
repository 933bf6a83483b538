package nd

import (
	"fmt"
	"math"
)

// A code is one of a few named values. Its text is its name, in JSON too.
type code interface {
	~uint8
	fmt.Stringer
}

func unknownCode[C ~uint8](c C) string { return fmt.Sprintf("unknown (code %d)", uint8(c)) }

func codeName[C ~uint8](c C, names []string) string {
	if int(c) < len(names) && names[c] != "" {
		return names[c]
	}
	return unknownCode(c)
}

func codeNamed[C code](name []byte) (C, bool) {
	for i := range math.MaxUint8 + 1 {
		if c := C(i); c.String() == string(name) {
			return c, true
		}
	}
	return 0, false
}

func unmarshalCode[C code](c *C, name []byte) error {
	if c == nil {
		return errNil("UnmarshalText", "receiver")
	}
	found, ok := codeNamed[C](name)
	if !ok {
		return &Error{Status: InvalidParameter, Detail: fmt.Sprintf("%q is not the name of a %T", name, found)}
	}
	*c = found
	return nil
}
