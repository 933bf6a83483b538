package cli

import (
	"fmt"
	"strconv"
	"strings"
)

const maxSize = 1 << 30

// ParseSizes reads a list such as "8,64K,1MiB". Units are powers of 1024.
func ParseSizes(list string) ([]int, error) {
	var sizes []int
	for text := range strings.SplitSeq(list, ",") {
		digits := strings.TrimRight(strings.ToUpper(text), "KMGIB")
		unit := units[strings.ToUpper(text)[len(digits):]]
		n, err := strconv.Atoi(digits)
		if err != nil || unit == 0 || n < 1 || n > maxSize/unit {
			return nil, fmt.Errorf("%q is not a size from 1 to 1G, such as 512, 64K or 1MiB", text)
		}
		sizes = append(sizes, n*unit)
	}
	return sizes, nil
}

var units = map[string]int{
	"": 1, "B": 1,
	"K": 1 << 10, "KB": 1 << 10, "KIB": 1 << 10,
	"M": 1 << 20, "MB": 1 << 20, "MIB": 1 << 20,
	"G": 1 << 30, "GB": 1 << 30, "GIB": 1 << 30,
}
