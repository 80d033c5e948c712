package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/draw"
	_ "image/jpeg" // a format that users may upload
	"image/png"
	"os"
	"time"

	"github.com/onelane-go/onelane"
)

type conversion struct {
	User string `json:"user"`
}

// Every job is exclusive on its user. Nothing has to remember to free the user:
// that happens when the job finishes, is cancelled, or expires unstarted.
var convert = onelane.Kind[conversion]{
	Name:    "convert",
	Key:     func(c conversion) string { return keyOf(c.User) },
	Options: []onelane.Option{onelane.WithExclusive(), onelane.WithExpiresIn(time.Hour), onelane.WithMaxAttempts(3)},
}

func keyOf(user string) string { return "user:" + user }

func (s *service) work(ctx context.Context) error {
	worker, err := s.client.NewWorker(onelane.WorkerConfig{Concurrency: 2})
	if err != nil {
		return err
	}
	convert.Handle(worker, s.turnGrey)
	return worker.Run(ctx)
}

func (s *service) turnGrey(ctx context.Context, job *onelane.Job[conversion]) error {
	upload, err := os.ReadFile(s.uploadPath(job.ID))
	if err != nil {
		return err
	}
	picture, err := decode(upload)
	if err != nil {
		return onelane.Permanent(err) // no retry would mend it
	}
	bounds := picture.Bounds()
	grey := image.NewGray(bounds)
	for row := range bounds.Dy() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		strip := image.Rect(bounds.Min.X, bounds.Min.Y+row, bounds.Max.X, bounds.Min.Y+row+1)
		draw.Draw(grey, strip, picture, strip.Min, draw.Src)
		if err := job.SetProgress(100 * (row + 1) / bounds.Dy()); err != nil {
			return err
		}
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, grey); err != nil {
		return err
	}
	return os.WriteFile(s.resultPath(job.ID), encoded.Bytes(), 0o600)
}

func decode(upload []byte) (image.Image, error) {
	const maxPixels = 50_000_000
	size, _, err := image.DecodeConfig(bytes.NewReader(upload))
	if err != nil {
		return nil, fmt.Errorf("not a PNG or JPEG picture: %w", err)
	}
	if int64(size.Width)*int64(size.Height) > maxPixels {
		return nil, fmt.Errorf("the picture has more than %d pixels", maxPixels)
	}
	picture, _, err := image.Decode(bytes.NewReader(upload))
	return picture, err
}
