module github.com/onelane-go/onelane/bench

go 1.26.0

require (
	github.com/onelane-go/onelane v0.0.0
	golang.org/x/sync v0.24.0
)

require (
	github.com/bradfitz/gomemcache v0.0.0-20260422231931-4d751bb6e37c
	github.com/klauspost/compress v1.20.3 // indirect
)

replace github.com/onelane-go/onelane => ../
