package session

import (
	"context"
	"sync"
)

type Memory struct{ byID sync.Map }

func (m *Memory) Get(_ context.Context, id string) (*Session, error) {
	found, ok := m.byID.Load(id)
	if !ok {
		return nil, nil
	}
	return found.(*Session), nil
}

func (m *Memory) Put(_ context.Context, s *Session) error {
	m.byID.Store(s.ID, s)
	return nil
}
