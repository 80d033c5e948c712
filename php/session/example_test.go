package session_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/onelane-go/onelane/php/session"
)

func ExampleStore_Middleware() {
	store, err := session.New(session.Config{SaveHandler: "memcached", SavePath: "127.0.0.1:11211"})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	http.Handle("/me", store.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var userID int
		if s, ok := session.FromContext(r.Context()); !ok || s.Get("user_id", &userID) != nil {
			http.Error(w, "log in first", http.StatusUnauthorized)
			return
		}
		fmt.Fprintln(w, userID)
	})))
}

func ExampleStore_Update() {
	store, err := session.New(session.Config{SaveHandler: "redis", SavePath: "tcp://127.0.0.1:6379"})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	err = store.Update(context.Background(), "5f4dcc3b5aa765d61d8327deb882cf99", func(s *session.Session) error {
		return s.Set("flash", "Your export is ready.")
	})
	fmt.Println(err)
}

func ExampleReadINI() {
	ini, err := session.ReadINI(strings.NewReader(`
		session.save_handler = memcache
		session.save_path = "tcp://192.0.2.1:11211, tcp://192.0.2.2:11211?weight=2"
		session.name = SHOP
		session.cookie_httponly = On`))
	if err != nil {
		log.Fatal(err)
	}
	store, err := session.New(session.Config{INI: ini})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	fmt.Println(store.Cookie("abc"))
	// Output: SHOP=abc; Path=/; HttpOnly
}
