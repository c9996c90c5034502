// Command tarry runs agents on this machine, and talks to a deployment.
package main

import "github.com/tarry-run/tarry/cmd/tarry/cli"

func main() { cli.Main() }
