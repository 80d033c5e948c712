package gate

// KnownPolicy is what the gate would apply to a key in use if the store failed now.
func (g *Gate) KnownPolicy(key string) Policy {
	g.local.mu.Lock()
	defer g.local.mu.Unlock()
	return g.local.lines[key].policy
}

// WaitingLocally counts the calls in this process's own line for a key in use.
func (g *Gate) WaitingLocally(key string) int {
	g.local.mu.Lock()
	defer g.local.mu.Unlock()
	return g.local.lines[key].waiters.Len()
}
