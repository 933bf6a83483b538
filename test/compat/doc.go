// Package compat runs today's programs against those of each release, in both
// roles, on the providers whose wire formats are this project's own.
//
// releases.txt lists the releases as commits, one on a line. Their programs are
// built from the git history, in the user's cache. The programs in testdata are
// built against each release and against today's tree, so they may use only the
// API of the oldest release.
package compat
