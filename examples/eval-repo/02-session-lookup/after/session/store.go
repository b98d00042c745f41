package session

import (
	"context"
	"errors"
)

var ErrNotFound = errors.New("session not found")

type Session struct {
	ID     string
	UserID int64
}

type Store interface {
	// Get returns ErrNotFound if there is no such session.
	Get(ctx context.Context, id string) (*Session, error)
	Put(ctx context.Context, s *Session) error
}
