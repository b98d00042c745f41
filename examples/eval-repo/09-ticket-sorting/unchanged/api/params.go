package api

import (
	"net/url"
	"slices"

	"example.com/desk/tickets"
)

var columns = []string{"created_at", "updated_at", "priority"}

func oneOf(given string, allowed []string) string {
	if slices.Contains(allowed, given) {
		return given
	}
	return allowed[0]
}

func listing(team int64, query url.Values) tickets.Listing {
	return tickets.Listing{
		Team:      team,
		Sort:      oneOf(query.Get("sort"), columns),
		Direction: oneOf(query.Get("dir"), []string{"desc", "asc"}),
	}
}
