// Package compat holds the code to what each release promised: its Go API, its
// OpenAPI document, commands, agent.yaml, queue messages and template.
//
// The tests import only public packages, so that this folder can be copied into
// a release's checkout to record it.
package compat
