package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// obey executes each line of input, and stops at the first that fails.
func obey(ctx context.Context, c *client, input io.Reader) error {
	scanner, lines := bufio.NewScanner(input), make(chan string)
	go func() { // A read of standard input cannot be interrupted.
		defer close(lines)
		for scanner.Scan() {
			lines <- strings.TrimPrefix(scanner.Text(), "\uFEFF")
		}
	}()
	for number := 1; ; number++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case line, ok := <-lines:
			if !ok && scanner.Err() != nil {
				return cli.Errorf(nd.InvalidParameter, "line %d cannot be read: %v", number, scanner.Err())
			} else if !ok {
				return nil
			}
			if err := execute(ctx, c, line); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
}

// execute prints one line for a get or a put. Other clients' text is quoted.
func execute(ctx context.Context, c *client, line string) error {
	verb, rest := cutWord(strings.TrimSpace(line))
	key, value := cutWord(rest)
	switch verb = strings.ToLower(verb); {
	case verb == "":
		return nil
	case verb == "put" && key != "":
		err := c.put(ctx, entry{key, value})
		if err == nil {
			fmt.Println("ok")
		}
		return err
	case verb == "get" && key != "" && value == "":
		value, found, err := c.get(ctx, key)
		if found {
			fmt.Printf("%q\n", value)
		} else if err == nil {
			fmt.Println("not found")
		}
		return err
	case verb == "watch" && key == "":
		for {
			if err := printChanges(ctx, c); err != nil {
				return err
			}
		}
	}
	return cli.Errorf(nd.InvalidParameter, "want put KEY VALUE, get KEY or watch, not %.40q", line)
}

func printChanges(ctx context.Context, c *client) error {
	entries, err := c.changes(ctx)
	for _, e := range entries {
		fmt.Printf("%q = %q\n", e.key, e.value)
	}
	return err
}

func cutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}
