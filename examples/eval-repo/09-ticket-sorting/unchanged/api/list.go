package api

import (
	"database/sql"
	"encoding/json"
	"net/http"

	"example.com/desk/tickets"
)

func List(db *sql.DB, team int64, w http.ResponseWriter, r *http.Request) error {
	found, err := tickets.List(r.Context(), db, listing(team, r.URL.Query()))
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(found)
}
