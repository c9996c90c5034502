package agent

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const definitionFile = "agent.yaml"

// Limits on an agent's folder.
const (
	maxFiles     = 256
	maxFileSize  = 1 << 20
	maxTotalSize = 4 << 20
)

// ReadDir reads the files that make up the agent in dir, and ignores the rest.
// If dir holds no agent.yaml, the error wraps fs.ErrNotExist.
func ReadDir(dir string) (Files, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("read the agent's folder: %w", err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	name, err := findDefinition(names)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	data, err := readFile(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	// Checked here too, since bytes that are not text may not survive a push.
	if _, err := normalize(data); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
	}
	return Files{definitionFile: data}, nil
}

// readFile stops just past maxFileSize.
func readFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

func findDefinition(names []string) (string, error) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.EqualFold(name, definitionFile) && !strings.EqualFold(name, "agent.yml")
	})
	switch len(names) {
	case 0:
		return "", fmt.Errorf("%s: %w", definitionFile, os.ErrNotExist)
	case 1:
		return names[0], nil
	}
	return "", fmt.Errorf("both %s and %s define the agent; keep one", names[0], names[1])
}

// definition returns the normalized text of agent.yaml.
func (files Files) definition() ([]byte, error) {
	if len(files) > maxFiles {
		return nil, fmt.Errorf("%d files are over the limit of %d", len(files), maxFiles)
	}
	total := 0
	for _, data := range files {
		total += len(data)
	}
	if total > maxTotalSize {
		return nil, fmt.Errorf("the files are over the limit of %d MiB in all", maxTotalSize>>20)
	}
	name, err := findDefinition(slices.Sorted(maps.Keys(files)))
	if err != nil {
		return nil, err
	}
	text, err := normalize(files[name])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// normalize removes what editors differ in: a byte order mark and line ends.
func normalize(data []byte) ([]byte, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("over the limit of %d MiB", maxFileSize>>20)
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) ||
		bytes.IndexByte(data[:min(len(data), 2)], 0) >= 0 {
		return nil, errors.New("saved as UTF-16 or UTF-32; save it as UTF-8")
	}
	data = bytes.TrimLeft(data, "\ufeff")
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not valid UTF-8; save the file as UTF-8", i+1)
		}
		if bytes.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			return nil, fmt.Errorf("line %d has a control character", i+1)
		}
	}
	return data, nil
}

// generation addresses normalized files by their paths and content.
func (files Files) generation() string {
	var manifest []byte
	for _, path := range slices.Sorted(maps.Keys(files)) {
		manifest = fmt.Appendf(manifest, "%x %q\n", sha256.Sum256(files[path]), path)
	}
	sum := sha256.Sum256(manifest)
	return fmt.Sprintf("gen_%x", sum[:16])
}
