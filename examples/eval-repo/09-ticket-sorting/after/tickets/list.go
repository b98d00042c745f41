package tickets

import (
	"context"
	"database/sql"
)

type Ticket struct {
	ID    int64
	Title string
}

// Listing is what the request asked for.
type Listing struct {
	Team            int64
	Sort, Direction string
}

func List(ctx context.Context, db *sql.DB, l Listing) ([]Ticket, error) {
	query := "SELECT id, title FROM tickets WHERE team_id = $1" +
		" ORDER BY " + l.Sort + " " + l.Direction + ", id LIMIT 100"
	rows, err := db.QueryContext(ctx, query, l.Team)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	found := []Ticket{}
	for rows.Next() {
		var t Ticket
		if err := rows.Scan(&t.ID, &t.Title); err != nil {
			return nil, err
		}
		found = append(found, t)
	}
	return found, rows.Err()
}
