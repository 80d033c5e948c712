package pgstore

import (
	"fmt"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/costtest"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func BenchmarkDrain(b *testing.B) {
	for _, batch := range []int{10, 250} {
		b.Run(fmt.Sprint("batches of ", batch), func(b *testing.B) {
			c := openClient(b, testenv.PostgresStore(b))
			c.Fill(b.N, 1000, store.MaxBatch)
			b.ResetTimer()
			if done := c.Drain(batch); done != b.N {
				b.Fatalf("%d of %d jobs ran", done, b.N)
			}
		})
	}
}

func BenchmarkFanIn(b *testing.B) {
	costtest.BenchmarkFanIn(b, openClient(b, testenv.PostgresStore(b)).db)
}
