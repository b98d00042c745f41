package session

import "context"

type Session struct {
	ID     string
	UserID int64
}

type Store interface {
	// Get returns nil if there is no such session.
	Get(ctx context.Context, id string) (*Session, error)
	Put(ctx context.Context, s *Session) error
}
