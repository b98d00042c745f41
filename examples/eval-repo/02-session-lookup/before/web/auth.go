package web

import (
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
		if err != nil || s == nil {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		next(w, r, s.UserID)
	}
}
