package transfer

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync"

	"github.com/netdirect-go/netdirect/samples/internal/session"
)

// A side is this process's share of all connections. Each initiator and each
// responder works on a goroutine of its own.
type side struct {
	*run
	adapter  *session.Adapter
	settings Settings // as agreed
	foreign  bool     // the peer is not one of these samples, or may not be
	control  *control // nil if foreign

	sessions   []*session.Session
	initiators []Initiator
	responders []Responder
	followers  []*Link                 // of the responders that follow the rounds
	endRound   context.CancelCauseFunc // of the last round that they were told

	workers sync.WaitGroup
	fail    context.CancelCauseFunc // ends the run, and with it all connections
}

// withSide opens an adapter, calls work, and closes everything. If a worker has failed, work
// fails too, and the result is the first failure.
func (r *run) withSide(parent context.Context, local netip.Addr, work func(context.Context, *side) error) error {
	if err := r.cpus.Pin(); err != nil {
		return err
	}
	a, err := session.Open(local, r.provider)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(parent)
	s := &side{run: r, adapter: a, settings: r.Settings, foreign: true, fail: fail, endRound: func(error) {}}
	if err = a.CheckSGEs(r.SGEs); err == nil {
		err = work(ctx, s)
	}
	if fail(err); err != nil {
		err = context.Cause(ctx)
	}
	s.workers.Wait()
	var errs []error
	for _, session := range s.sessions {
		errs = append(errs, session.Close())
	}
	return cmp.Or(err, parent.Err(), errors.Join(append(errs, a.Close())...))
}

func (s *side) newSession(config session.Config) *session.Session {
	added := s.adapter.NewSession(config)
	s.sessions = append(s.sessions, added)
	return added
}

// newLink makes an initiator or a responder, and returns what that needs of its connection.
func (s *side) newLink(initiates bool) (*Link, session.Terms, error) {
	config := session.Config{SGEs: s.settings.SGEs, Blocking: s.settings.Blocking, Alloc: s.settings.Alloc, Rate: s.settings.Rate}
	link := &Link{Session: s.newSession(config), Settings: s.settings, Foreign: s.foreign, Schedule: s.schedule(), run: s.run}
	if initiates {
		initiator, err := s.program.NewInitiator(link)
		if err != nil {
			return nil, session.Terms{}, err
		}
		s.initiators = append(s.initiators, initiator)
		return link, initiator.Terms(), nil
	}
	responder, err := s.program.NewResponder(link)
	if err != nil {
		return nil, session.Terms{}, err
	}
	s.responders = append(s.responders, responder)
	if s.program.FollowsRounds {
		link.Rounds, s.followers = make(chan Announcement), append(s.followers, link)
	}
	return link, responder.Terms(), nil
}

// startLinks is called once all links are connected.
func (s *side) startLinks(ctx context.Context) error {
	for _, responder := range s.responders {
		s.goWork(func() error { return responder.Serve(ctx) })
	}
	for _, initiator := range s.initiators {
		if err := initiator.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *side) goWork(work func() error) {
	s.workers.Go(func() {
		if err := work(); err != nil {
			s.fail(err)
		}
	})
}

// announce returns once each responder that follows the rounds has this one.
func (s *side) announce(ctx context.Context, round Round) {
	s.endRound(ErrRoundOver)
	announcement := Announcement{Round: round}
	announcement.Context, s.endRound = context.WithCancelCause(ctx)
	for _, link := range s.followers {
		select {
		case link.Rounds <- announcement:
		case <-ctx.Done():
		}
	}
}
