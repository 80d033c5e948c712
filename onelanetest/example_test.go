package onelanetest_test

import (
	"context"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/onelanetest"
)

func Example() {
	greet := onelane.Kind[string]{Name: "greet"}
	handleGreet := func(_ context.Context, job *onelane.Job[string]) error { return job.SetResult("Hello, " + job.Payload) }

	// func TestGreet(t *testing.T)
	_ = func(t *testing.T) {
		env := onelanetest.New(t, onelane.Config{})
		job := onelanetest.Run(env, greet, "world", handleGreet)
		if string(job.Result) != `"Hello, world"` {
			t.Errorf("the job is %s, with the result %s", job.State, job.Result)
		}
	}
}
