// Package input tests what the real handlers make of untidy, damaged and
// oversized input. It links no model SDK, so its fuzz targets compile quickly:
//
//	go test ./tests/input -run '^$' -fuzz FuzzRequest -fuzztime 1m
package input
