// Package meter bills DynamoDB requests as AWS would. The emulators' own figures
// ignore the size of an item.
package meter

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// Bill is what a number of requests came to.
type Bill struct {
	// Requests names each DynamoDB operation.
	Requests   []string
	WriteUnits int
	// ReadUnits counts every read as strongly consistent, which all but the index's are.
	ReadUnits int
	// BytesRead counts the bodies of DynamoDB's and S3's answers.
	BytesRead int
}

// Meter passes requests on to Next. It serves as an AWS SDK's HTTP client, and
// as a proxy's transport.
type Meter struct {
	Next func(*http.Request) (*http.Response, error)

	mu   sync.Mutex
	bill Bill
	// sizes holds each item's, as replacing one is billed by the larger.
	sizes map[string]int
}

// Take returns the bill so far, and starts another.
func (m *Meter) Take() Bill {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.bill
	m.bill = Bill{}
	return b
}

// RoundTrip implements http.RoundTripper.
func (m *Meter) RoundTrip(r *http.Request) (*http.Response, error) { return m.Do(r) }

// Do implements aws.HTTPClient.
func (m *Meter) Do(r *http.Request) (*http.Response, error) {
	service, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if service == "AmazonSQS" {
		return m.Next(r)
	}
	if operation != "" {
		body, err := reread(&r.Body)
		if err == nil {
			err = m.count(operation, body)
		}
		if err != nil {
			return nil, err
		}
	}
	response, err := m.Next(r)
	if err != nil {
		return nil, err
	}
	body, err := reread(&response.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bill.BytesRead += len(body)
	if err == nil && (operation == "GetItem" || operation == "Query") {
		err = m.countRead(body)
	}
	return response, err
}

// reread returns a body's bytes, and leaves it to be read again.
func reread(body *io.ReadCloser) ([]byte, error) {
	defer (*body).Close()
	data, err := io.ReadAll(*body)
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

// item has the attribute types that the measured stores use.
type item map[string]struct {
	S, N string
	B    []byte
}

// size counts a number by its digits, which is a little more than DynamoDB does.
func (it item) size() (n int) {
	for name, v := range it {
		n += len(name) + len(v.S) + len(v.N) + len(v.B)
	}
	return n
}

func (it item) key() string { return it["pk"].S + it["PK"].S + "\n" + it["sk"].S + it["SK"].S }

func (m *Meter) count(operation string, body []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch operation {
	case "PutItem", "DeleteItem":
		var in struct{ Item, Key item }
		if err := json.Unmarshal(body, &in); err != nil {
			return err
		}
		key, size := in.Item.key(), in.Item.size()
		if in.Key != nil {
			key = in.Key.key()
		}
		m.bill.WriteUnits += (max(size, m.sizes[key], 1) + 1023) / 1024
		if _, indexed := in.Item["due_at"]; indexed {
			m.bill.WriteUnits++
		}
		if m.sizes == nil {
			m.sizes = map[string]int{}
		}
		m.sizes[key] = size
		operation += fmt.Sprintf(" %d B", size)
	case "UpdateItem", "BatchWriteItem", "TransactWriteItems":
		return fmt.Errorf("the meter cannot bill %s", operation)
	}
	m.bill.Requests = append(m.bill.Requests, operation)
	return nil
}

// countRead bills the items of an answer together, and an empty answer as one unit.
func (m *Meter) countRead(body []byte) error {
	var out struct {
		Item  item
		Items []item
	}
	err := json.Unmarshal(body, &out)
	size := out.Item.size()
	for _, it := range out.Items {
		size += it.size()
	}
	m.bill.ReadUnits += (max(size, 1) + 4095) / 4096
	return err
}
