package onelane_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/onelane-go/onelane"
)

func ExampleClient_RunLocked() {
	ctx := context.Background()
	client, cleanUp := temporaryClient(ctx)
	defer cleanUp()

	check(client.RunLocked(ctx, "order:7", func(ctx context.Context, lock *onelane.Lock) error {
		// ctx ends if the lock is lost, so pass it to everything that is done here.
		_, err := client.TryLock(ctx, lock.Key)
		fmt.Println("busy for others:", errors.Is(err, onelane.ErrKeyBusy))
		return nil
	}))
	// Output: busy for others: true
}
