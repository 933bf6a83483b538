package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/listen"
	"github.com/netdirect-go/netdirect/nd"
)

// firstPatience is how long a silent address first keeps a dial from the host's others.
const firstPatience = time.Second

// Dial connects to the listener at "host:port". An empty host means this host. Dial opens the
// adapter that leads there, with the options, and the endpoint's Close closes it.
//
// Dial tries the host's addresses in turn, IPv4 first. If one does not answer within a second,
// it tries the others and then comes back. If the next address needs another adapter, it
// closes the endpoint, and calls Prepare again for a new one.
//
// It waits for the server's Accept for as long as ctx allows. Once it has returned,
// ctx has no effect. A rejection that has private data is a [*RefusedError].
func Dial(ctx context.Context, address string, config Config, options ...adapter.Option) (*Endpoint, error) {
	opener, err := new(listen.Cache).Opener("", options)
	if err != nil {
		return nil, err
	}
	return dial(ctx, address, &config, func(remote netip.Addr) (*listen.Adapter, error) {
		local, err := listen.SourceFor(remote)
		if err != nil {
			return nil, err
		}
		return opener.Open(local)
	})
}

// DialFrom is like [Dial], but uses the adapter a. The caller must close a.
func DialFrom(ctx context.Context, a *adapter.Adapter, address string, config Config) (*Endpoint, error) {
	borrowed, err := listen.Borrow(a)
	if err != nil {
		return nil, err
	}
	return dial(ctx, address, &config, func(netip.Addr) (*listen.Adapter, error) {
		borrowed.Retain()
		return borrowed, nil
	})
}

// An adapterFunc returns the adapter that leads to remote. The caller must release it.
type adapterFunc func(remote netip.Addr) (*listen.Adapter, error)

// A dialCall has one endpoint at a time, so the one that Prepare had last is the one
// that connects. That is why its attempts do not overlap, as those of ndnet do.
type dialCall struct {
	config     *Config
	adapterFor adapterFunc
	endpoint   *Endpoint
	params     cm.Params // of endpoint
}

func dial(ctx context.Context, address string, config *Config, adapterFor adapterFunc) (*Endpoint, error) {
	target, err := resolve(ctx, "Dial", address)
	if err != nil {
		return nil, err
	}
	d := dialCall{config: config, adapterFor: adapterFor}
	if err = d.connect(ctx, target.Destinations(netip.Addr{})); err == nil {
		err = d.endpoint.connector.CompleteConnect(ctx)
	}
	if err != nil {
		_ = d.endpoint.Close() // The failure to connect is the one to report.
		return nil, err
	}
	d.endpoint.watchEnd()
	return d.endpoint, nil
}

// connect returns nil once a server has accepted. If all addresses fail, it returns the
// first failure.
func (d *dialCall) connect(ctx context.Context, remotes []netip.AddrPort) (failure error) {
	patience := firstPatience
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/time.Duration(len(remotes)))
	}
	for ; len(remotes) > 0; patience *= 2 {
		var silent []netip.AddrPort
		for i, remote := range remotes {
			a, err := d.adapterFor(remote.Addr())
			if err != nil {
				failure = cmp.Or(failure, err)
				continue
			}
			if err := d.prepareOn(a); err != nil {
				return err
			}
			// Loopback loses no packets, so a silent listener there is a busy one.
			if isLast := i == len(remotes)-1 && len(silent) == 0; isLast || remote.Addr().IsLoopback() {
				err = d.request(ctx, remote)
			} else {
				limited, cancel := context.WithTimeout(ctx, max(patience, time.Millisecond))
				err = d.request(limited, remote)
				cancel()
			}
			switch {
			case err == nil, ctx.Err() != nil, hasReason(err):
				return err
			case errors.Is(err, context.DeadlineExceeded):
				silent = append(silent, remote)
			default:
				failure = cmp.Or(failure, err)
			}
		}
		remotes = silent
	}
	return failure
}

// prepareOn takes over one use of a, and sees to it that the endpoint is on a.
func (d *dialCall) prepareOn(a *listen.Adapter) error {
	if old := d.endpoint; old != nil {
		if old.adapter == a {
			a.Release()
			return nil
		}
		old.adapter.Retain()
		_ = old.Close()          // It has no connection.
		go old.adapter.Release() // Closing a device can take seconds after an abandoned request.
	}
	connector, err := a.CreateConnector()
	d.endpoint = &Endpoint{adapter: a, connector: connector}
	if err != nil {
		return err
	}
	if err := d.endpoint.createQueues(d.config.QueuePair); err != nil {
		return err
	}
	d.params, err = d.config.prepare(d.endpoint)
	return err
}

func (d *dialCall) request(ctx context.Context, remote netip.AddrPort) error {
	e := d.endpoint
	err := e.connector.Connect(ctx, e.pair, remote, d.params)
	e.peerData, _ = e.connector.GetPrivateData() // There is none unless a listener has answered.
	if errors.Is(err, nd.ConnectionRefused) && len(e.peerData) > 0 {
		return &RefusedError{PrivateData: e.peerData, Err: err}
	}
	return err
}

// hasReason reports whether a server has rejected the request with more than padding.
func hasReason(err error) bool {
	var refused *RefusedError
	return errors.As(err, &refused) && len(bytes.TrimRight(refused.PrivateData, "\x00")) > 0
}
