package main

import (
	"os"

	"github.com/redis/go-redis/v9"

	"example.com/portal/session"
)

func openSessions() session.Store {
	if addr := os.Getenv("REDIS_ADDR"); addr != "" {
		return session.Redis{Client: redis.NewClient(&redis.Options{Addr: addr})}
	}
	return &session.Memory{}
}
