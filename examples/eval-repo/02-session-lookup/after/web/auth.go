package web

import (
	"errors"
	"log/slog"
	"net/http"

	"example.com/portal/session"
)

type UserHandler func(w http.ResponseWriter, r *http.Request, userID int64)

func RequireLogin(store session.Store, next UserHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		cookie, err := r.Cookie("sid")
		if err != nil {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		s, err := store.Get(r.Context(), cookie.Value)
		if errors.Is(err, session.ErrNotFound) {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		if err != nil {
			slog.ErrorContext(r.Context(), "reading a session", "err", err)
			http.Error(w, "Try again shortly.", http.StatusServiceUnavailable)
			return
		}
		next(w, r, s.UserID)
	}
}
