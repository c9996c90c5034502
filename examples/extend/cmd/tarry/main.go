// Command tarry is the tarry command, with the extensions.
package main

import (
	"github.com/tarry-run/tarry/cmd/tarry/cli"
	"github.com/tarry-run/tarry/examples/extend"
)

func main() { cli.Main(extend.Options()...) }
