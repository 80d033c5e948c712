package storetest

import (
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/storetest/model"
)

func TestModelKeepsTheRules(t *testing.T) {
	runGroups(t, Subject{Open: func(*testing.T) store.Store { return model.New() }}, onModel)
}
