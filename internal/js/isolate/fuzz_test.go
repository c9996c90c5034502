package isolate

import (
	"bytes"
	"encoding/json"
	"testing"
)

// The frames read from a pipe are the bytes that were in it.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("C\x00\x00\x00\x01\x00\x00\x00\x04a {}Y\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add([]byte("D\x00\x00\x00\x00\xff\xff\xff\xff"))
	f.Add([]byte("D\x00\x00\x00\x00\x00\x00\x00\x09short"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var again bytes.Buffer
		for pipe := bytes.NewReader(data); ; {
			next, err := readFrame(pipe)
			if len(next.body) > maxFrameBytes {
				t.Fatalf("it made room for %d bytes", len(next.body))
			}
			if err != nil {
				return
			}
			if err := writeFrames(&again, next); err != nil || !bytes.Equal(again.Bytes(), data[:len(data)-pipe.Len()]) {
				t.Fatalf("wrote %q, %v", again.Bytes(), err)
			}
		}
	})
}

// A child's answer is at most one kind of envelope, and means what it says.
func FuzzEnvelope(f *testing.F) {
	for _, seed := range []string{
		`{"schemaVersion":1,"content":"a","isError":false}`,
		`{"schemaVersion":1,"status":"unchanged"}`,
		`{"schemaVersion":1,"status":"replaced","replacement":{"a":[1]}}`,
		`{"schemaVersion":1,"ok":true,"packageId":"p","contractVersion":1,"hooks":["agent/pre-step"],"tools":[{"name":"a","description":"A.","inputSchema":{},"idempotent":true}]}`,
		`{"schemaVersion":2,"content":null,"content":1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want struct {
			SchemaVersion int
			Content       string
			IsError       bool
			Replacement   json.RawMessage
			Tools         []json.RawMessage
		}
		if json.Unmarshal(data, &want) != nil {
			want.SchemaVersion = -1
		}
		result, resultErr := decodeResult(data)
		replacement, hookErr := decodeReplacement(data)
		health, healthErr := decodeHealth(data, "p")
		switch {
		case resultErr != nil && hookErr != nil && healthErr != nil, !json.Valid(data):
		case resultErr == nil && hookErr == nil, healthErr == nil && (resultErr == nil || hookErr == nil):
			t.Error("it is two kinds of envelope")
		case want.SchemaVersion != schemaVersion, result.Content != want.Content, result.IsError != want.IsError,
			!bytes.Equal(replacement, want.Replacement), len(health.Tools) != len(want.Tools):
			t.Errorf("got %+v, %s and %+v, want %+v", result, replacement, health, want)
		}
	})
}
