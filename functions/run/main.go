// Command run is the function that calls models and tools.
package main

import "github.com/tarry-run/tarry/functions/runner"

func main() {
	runner.Main()
}
