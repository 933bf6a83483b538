package traffic

import (
	"context"
	"fmt"

	"github.com/netdirect-go/netdirect/nd"
)

// posted counts a request, unless err refused it.
func (c *Conn) posted(err error) error {
	if err == nil {
		c.outstanding++
	}
	return err
}

// pump hands over the successful results, for as long as more says so.
func (c *Conn) pump(ctx context.Context, more func() bool, handle func(nd.Result) error) error {
	var results [2 * laneCount]nd.Result
	for more() {
		n, err := c.wait(ctx, results[:])
		if err != nil {
			return c.stuck(err)
		}
		c.outstanding -= n
		for _, result := range results[:n] {
			if err = result.Err(); err == nil {
				err = handle(result)
			}
			if err != nil {
				return c.settle(ctx, err)
			}
		}
	}
	return nil
}

func (c *Conn) wait(ctx context.Context, results []nd.Result) (int, error) {
	for c.style.Sleep {
		if n := c.queue.GetResults(results); n > 0 {
			return n, nil
		}
		if err := c.queue.Notify(ctx, nd.NotifyAny); err != nil {
			return 0, err
		}
	}
	return c.queue.Wait(ctx, results)
}

// stuck drops err's status, lest a wait that ran out pass for a connection that timed out.
func (c *Conn) stuck(err error) error {
	return fmt.Errorf("%d requests have no result: %s; the queue pair's Err is %s", c.outstanding, err.Error(), fmt.Sprint(c.Pair.Err()))
}

// settle follows a failure. It takes the remaining results, and returns why the
// connection ended.
func (c *Conn) settle(ctx context.Context, failure error) error {
	if nd.StatusOf(failure) == nd.Unsuccessful {
		return failure
	}
	cause := c.Pair.Err()
	if cause == nil {
		return fmt.Errorf("a request failed on a connection that has not ended: %s", failure.Error())
	}
	var results [queueDepth]nd.Result
	for c.outstanding > 0 {
		n, err := c.wait(ctx, results[:])
		if err != nil {
			return c.stuck(err)
		}
		c.outstanding -= n
	}
	if extra := c.queue.GetResults(results[:]) - c.outstanding; extra > 0 {
		return fmt.Errorf("%d results more than requests", extra)
	}
	return cause
}
