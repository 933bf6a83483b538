package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

// trim removes surrounding spaces, and the quotes that cmd.exe and files of variables pass on.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' })
}

// fold returns text trimmed, in lower case and with single spaces.
func fold(text string) string { return strings.ToLower(strings.Join(strings.Fields(trim(text)), " ")) }

// Int declares a flag that takes a whole number, least or more.
func (f *Flags) Int(p *int, least int, spelling, help string) {
	f.Func(spelling, help, func(value string) error {
		n, err := parseInt(value)
		if err != nil || n < least {
			return fmt.Errorf("want a whole number, %d or more, in plain digits", least)
		}
		*p = n
		return nil
	})
}

var (
	groupedPattern  = regexp.MustCompile(`^\d{1,3}([,_' ]\d{3})+$`)
	exponentPattern = regexp.MustCompile(`^\d+(\.\d+)?e\+?\d+$`)
	groupSeparators = strings.NewReplacer(",", "", "_", "", "'", "", " ", "")
)

// parseInt reads 1000000, 1,000,000 and 1e6. It refuses 1.000 and 1k, which have two meanings.
func parseInt(text string) (int, error) {
	switch text = fold(text); {
	case groupedPattern.MatchString(text):
		text = groupSeparators.Replace(text)
	case exponentPattern.MatchString(text):
		if n, err := strconv.ParseFloat(text, 64); err == nil && n == math.Trunc(n) {
			text = strconv.FormatFloat(n, 'f', 0, 64)
		}
	}
	return strconv.Atoi(text)
}

// Duration declares a flag that takes a time above zero. A bare number counts seconds.
func (f *Flags) Duration(p *time.Duration, spelling, help string) {
	f.Func(spelling, help, func(value string) (err error) {
		value = strings.ReplaceAll(fold(value), " ", "")
		if strings.Trim(value, "0123456789.") == "" {
			value += "s"
		}
		if *p, err = time.ParseDuration(value); err != nil || *p <= 0 {
			return errors.New("want a time above zero, such as 500ms, 10s or 2m")
		}
		return nil
	})
}

var ratePattern = regexp.MustCompile(`^(\d+(?:[.,]\d)?) ?(?:g(?:b|bits?)?(?:/s|ps)?)?$`)

// ParseRate reads a number of Gb/s such as 10, 2.5G or "100 Gbps", or the name of an [nd.Rate].
func ParseRate(text string) (rate nd.Rate, err error) {
	if strings.Contains(text, "GB/s") {
		return rate, errors.New("GB/s would be bytes; want gigabits, as in 10 Gb/s")
	}
	if text = fold(text); ratePattern.MatchString(text) {
		text = strings.ReplaceAll(ratePattern.ReplaceAllString(text, "$1"), ",", ".")
	}
	err = rate.UnmarshalText([]byte(text))
	return rate, err
}

// Provider declares --provider. It sets p to that, or else to ND_PROVIDER, as the provider spells it.
func (f *Flags) Provider(p *string) {
	*p = fold(os.Getenv("ND_PROVIDER"))
	f.Func("--provider NAME", "ibv, iwarp, shm or ndspi ($ND_PROVIDER, else chosen by the address)", func(text string) error {
		name := fold(text)
		if name != "" && !slices.ContainsFunc(adapter.Providers(), func(p *adapter.Provider) bool { return p.Name() == name }) {
			return errors.New("want ibv, iwarp, shm or ndspi")
		}
		*p = cmp.Or(name, *p)
		return nil
	})
}
