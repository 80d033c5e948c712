// Command convert is a web service that turns pictures grey, and lets each user
// have one conversion at a time. Any number of instances can share its folder.
//
//	go run ./examples/convert
//	curl -H 'X-User: ada' --data-binary @photo.jpg localhost:8080/conversions
//	curl -H 'X-User: ada' localhost:8080/conversions
//	curl -H 'X-User: ada' localhost:8080/conversions/ID/picture -o grey.png
//
// The X-User header stands in for your own login.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/sqlitestore"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	dir := flag.String("dir", "conversions", "the folder for pictures and the queue")
	flag.Parse()
	if err := run(*listen, *dir); err != nil {
		log.Fatal(err)
	}
}

func run(listen, dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s, err := openService(ctx, dir)
	if err != nil {
		return err
	}
	defer s.client.Close()

	server := &http.Server{Addr: listen, Handler: s.routes(), ReadTimeout: uploadTime}
	tasks, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { server.Close() })
	tasks.Go(func() error { return s.work(ctx) })
	tasks.Go(server.ListenAndServe)
	log.Print("serving on http://", listen)
	if err := tasks.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

const uploadTime = 5 * time.Minute

type service struct {
	client *onelane.Client
	dir    string
}

func openService(ctx context.Context, dir string) (*service, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onelane.db"))
	if err != nil {
		return nil, err
	}
	client, err := onelane.New(store, onelane.Config{})
	return &service{client, dir}, err
}

func (s *service) uploadPath(jobID string) string { return filepath.Join(s.dir, jobID+".upload") }
func (s *service) resultPath(jobID string) string { return filepath.Join(s.dir, jobID+".png") }
