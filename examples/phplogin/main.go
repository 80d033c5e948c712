// Command phplogin is a Go service beside a PHP site. The site logs users in;
// the service reads that login, and lets each user have one export at a time.
//
//	memcached -l 127.0.0.1 &
//	php -d session.save_handler=memcached -d session.save_path=127.0.0.1:11211 \
//	    -S 127.0.0.1:8080 -t examples/phplogin/site &
//	go run ./examples/phplogin
//
// Then open http://127.0.0.1:8080.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onelane-go/onelane/php/session"
)

func main() {
	var settings session.Config
	flag.StringVar(&settings.SaveHandler, "save-handler", "memcached", "the site's session.save_handler")
	flag.StringVar(&settings.SavePath, "save-path", "127.0.0.1:11211", "the site's session.save_path")
	site := flag.String("site", "http://127.0.0.1:8080", "the site's origin")
	listen := flag.String("listen", "127.0.0.1:8081", "the address to serve on")
	queueFile := flag.String("db", "phplogin.db", "the queue's file")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s, err := openService(ctx, settings, *site, *queueFile)
	if err == nil {
		err = errors.Join(s.serve(ctx, *listen), s.close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (s *service) serve(ctx context.Context, listen string) error {
	web := &http.Server{Addr: listen, Handler: s.routes(), ReadTimeout: 10 * time.Second}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		defer web.Close()
		return s.work(ctx, 10*time.Second)
	})
	log.Print("serving on http://", listen)
	running.Go(func() error {
		if err := web.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return running.Wait()
}
