//go:build linux

package faults

import "github.com/anishathalye/porcupine"

// lockMove takes a lock with a fence, or ends that hold by release or lapse.
type lockMove struct {
	fence int64
	takes bool
}

type lockState struct {
	lastFence int64
	held      bool
}

var lockModel = porcupine.Model{
	Init: func() any { return lockState{} },
	Step: func(before, input, _ any) (bool, any) {
		state, move := before.(lockState), input.(lockMove)
		if move.takes {
			return !state.held && move.fence > state.lastFence, lockState{move.fence, true}
		}
		return state.held && move.fence == state.lastFence, lockState{move.fence, false}
	},
}

// checkLinearizable also covers holders that learnt of their grant too late to use it.
func (c *checker) checkLinearizable(key string, holds []*hold) {
	var operations []porcupine.Operation
	for _, h := range c.lasting(holds) {
		// Unless its release was confirmed, a hold ended at some time after its holder stopped relying on it.
		end := porcupine.Operation{Input: lockMove{fence: h.Fence}, Call: int64(h.validUntil()), Return: int64(forever)}
		if h.released != 0 {
			end.Call, end.Return = int64(h.ended), int64(h.released)
		}
		operations = append(operations, porcupine.Operation{Input: lockMove{h.Fence, true}, Call: int64(h.Asked), Return: int64(h.At)}, end)
	}
	if !porcupine.CheckOperations(lockModel, operations) {
		c.report(locksLinearize, "no order explains the %d turns at %s", len(operations)/2, key)
	}
}
