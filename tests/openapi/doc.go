// Package openapi has schemathesis send generated requests to every route of a
// running stack. For a longer run, with another seed:
//
//	python3 localstack/install.py schemathesis
//	go test ./tests/openapi -v -timeout 0 -examples 100 -seed 2
package openapi
