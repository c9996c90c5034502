// Command run is the run function, with the extensions.
package main

import (
	"github.com/tarry-run/tarry/examples/extend"
	"github.com/tarry-run/tarry/functions/runner"
)

func main() { runner.Main(extend.Options()...) }
