// Package gatedefault holds the defaults that package gate applies and the command line shows.
package gatedefault

import "time"

// Each is named after its field in gate.Config, gate.HTTPConfig or gate.ProxyConfig.
const (
	Wait         = 30 * time.Second
	MaxWaiting   = 1000
	StoreTimeout = 3 * time.Second

	Ping            = 10 * time.Second
	MaxBodyBytes    = 32 << 20
	BodyBudgetBytes = 256 << 20

	HeaderTimeout = 10 * time.Minute
	IdleTimeout   = 5 * time.Minute
)
