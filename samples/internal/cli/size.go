package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const maxSize = 1 << 30

var (
	sizePattern = regexp.MustCompile(`^\+?(\d[\d_]*)(\.\d+)? ?(?:([kmg])i?)?(?:b|bytes?)?$`)
	unitShifts  = map[string]int{"k": 10, "m": 20, "g": 30}

	// In "4,096" the comma parts thousands, and a list of 4 and 96 is not what was meant.
	thousandsPattern = regexp.MustCompile(`\d,0\d\d(\D|$)`)
)

// ParseSizes reads a list such as "8,64K,1MiB" or "4k, 1 MiB". Units are powers of 1024.
func ParseSizes(list string) ([]int, error) {
	if thousandsPattern.MatchString(list) {
		return nil, errors.New("a comma separates two sizes, so write thousands without one, as in 4096")
	}
	var sizes []int
	for text := range strings.SplitSeq(strings.ReplaceAll(list, ";", ","), ",") {
		size, err := parseSize(text)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

func parseSize(text string) (int, error) {
	match := sizePattern.FindStringSubmatch(fold(text))
	switch {
	case fold(text) == "":
		return 0, errors.New("a size is missing; want a list such as 512,64K,1MiB")
	case match == nil:
	case match[2] != "":
		return 0, fmt.Errorf("%q is not a size, which has no fraction; use a smaller unit, as in 1536K for 1.5M", text)
	default:
		n, err := strconv.Atoi(strings.ReplaceAll(match[1], "_", ""))
		if shift := unitShifts[match[3]]; err == nil && n >= 1 && n <= maxSize>>shift {
			return n << shift, nil
		}
	}
	return 0, fmt.Errorf("%q is not a size from 1 to 1G; want one or several with commas between, such as 512,64K,1MiB", text)
}

// continuesSizes reports whether next is a part of the list that the shell has split off, as
// it does with 4k, 8k and with 1 MiB. A single letter is left to be a host's name.
func continuesSizes(list, next string) bool {
	first, _, _ := strings.Cut(fold(next), ",")
	if strings.HasSuffix(list, ",") {
		return sizePattern.MatchString(first)
	}
	isUnit := len(first) > 1 && !sizePattern.MatchString(first)
	return isUnit && sizePattern.MatchString(fold(list[strings.LastIndex(list, ",")+1:]+" "+first))
}
