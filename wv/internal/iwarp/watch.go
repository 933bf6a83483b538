package iwarp

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// This file detects the ends of a connection that no read would report.

// watchSilence is called after a write. TCP's keep-alive covers only an idle
// connection, and its user timeout would also end one whose peer is merely stopped.
func (l *link) watchSilence() {
	const looks = 20
	if limit := l.device.silenceLimit(); limit > 0 && !l.silence.Running() {
		l.silence.Start(l.pair, limit/looks, l.onSilence)
	}
}

func (l *link) checkSilence() {
	limit := l.device.silenceLimit()
	switch owed, silent := l.socket.silentFor(limit); {
	case silent:
		l.Ending.Lost(fault.New(nd.IOTimeout, "the peer's host has acknowledged nothing for %v", limit))
	case owed:
		l.watchSilence()
	}
}

// watchWhileStalled is called while a Send waits for a Receive, and the link reads
// no further. If the sender has left, the Send waits only as long as its
// Disconnect does.
func (l *link) watchWhileStalled() {
	hungUp := l.socket.ready(wantHangUp)
	l.want(wantHangUp, !hungUp)
	if l.Receiver.OutlastsPeer() {
		if hungUp {
			l.Receiver.PeerIsGone()
		}
	} else if err := l.socket.broken(); err != nil {
		l.lost(err)
	} else if hungUp && !l.abandoned.Running() {
		l.sendsAtHangUp = l.rx.sends
		l.abandoned.Start(l.pair, lingerTime, l.checkAbandoned)
	}
}

func (l *link) checkAbandoned() {
	if l.Receiver.IsWaiting() && l.rx.sends == l.sendsAtHangUp {
		l.Ending.Refuse(soft.NoReceive, "the peer has left, and its Send waited %v", lingerTime)
	}
}
