package shop

import (
	"bytes"
	"path/filepath"

	"github.com/tarry-run/tarry/engine/agent"
)

// Agents reads the example agents from dir, by name, and points their tools at
// the shop that listens on addr.
func Agents(dir, addr string) (map[string]agent.Files, error) {
	agents := map[string]agent.Files{}
	for _, name := range []string{"support", "billing"} {
		files, err := agent.ReadDir(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		files["agent.yaml"] = bytes.ReplaceAll(files["agent.yaml"], []byte(Addr), []byte(addr))
		agents[name] = files
	}
	return agents, nil
}
