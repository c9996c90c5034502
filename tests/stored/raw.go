// Package stored copies a store's contents to and from a fixture. It goes around
// the store, whose layout is part of what must stay readable.
//
// Its tests hold each release's fixtures to a list of everything that the release
// could store, and carry on from them with today's engine.
package stored

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tarry-run/tarry/internal/aws/awsconfig"
	"github.com/tarry-run/tarry/internal/aws/awstest"
)

// Raw is what a store holds: a SQLite file, or a table and its bucket.
type Raw struct {
	SQLite  []byte            `json:",omitempty"`
	Items   []Item            `json:",omitempty"`
	Objects map[string][]byte `json:",omitempty"`
}

// Item has the attribute types that the DynamoDB store uses.
type Item map[string]struct {
	S, N string `json:",omitempty"`
	B    []byte `json:",omitempty"`
}

// Place is where a store is: in the SQLite file at Path, or else in Cloud.
type Place struct {
	Path  string
	Cloud awstest.Stack
}

// Restore fills a place that is empty.
func (p Place) Restore(t testing.TB, raw Raw) {
	t.Helper()
	if p.Path != "" {
		ok(t, os.WriteFile(p.Path, raw.SQLite, 0o600))
		return
	}
	p.Cloud.Store(t)
	table, bucket := dynamodb.NewFromConfig(p.Cloud.Config), awsconfig.S3(p.Cloud.Config)
	for _, it := range raw.Items {
		attributes := map[string]types.AttributeValue{}
		for name, v := range it {
			switch {
			case v.B != nil:
				attributes[name] = &types.AttributeValueMemberB{Value: v.B}
			case v.N != "":
				attributes[name] = &types.AttributeValueMemberN{Value: v.N}
			default:
				attributes[name] = &types.AttributeValueMemberS{Value: v.S}
			}
		}
		_, err := table.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &p.Cloud.Name, Item: attributes})
		ok(t, err)
	}
	for key, data := range raw.Objects {
		_, err := bucket.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &p.Cloud.Name, Key: &key, Body: bytes.NewReader(data)})
		ok(t, err)
	}
}

// Dump returns what a place holds. A SQLite file must have been closed.
func (p Place) Dump(t testing.TB) Raw {
	t.Helper()
	if p.Path != "" {
		file, err := os.ReadFile(p.Path)
		ok(t, err)
		return Raw{SQLite: file}
	}
	raw, bucket := Raw{Objects: map[string][]byte{}}, awsconfig.S3(p.Cloud.Config)
	table, err := dynamodb.NewFromConfig(p.Cloud.Config).Scan(t.Context(), &dynamodb.ScanInput{TableName: &p.Cloud.Name})
	ok(t, err)
	list, err := bucket.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &p.Cloud.Name})
	ok(t, err)
	if len(table.LastEvaluatedKey) > 0 || list.NextContinuationToken != nil {
		t.Fatal("a fixture must fit in one page of the table, and one of the bucket")
	}
	for _, attributes := range table.Items {
		raw.Items = append(raw.Items, itemOf(attributes))
	}
	for _, entry := range list.Contents {
		object, err := bucket.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &p.Cloud.Name, Key: entry.Key})
		ok(t, err)
		raw.Objects[*entry.Key], err = io.ReadAll(object.Body)
		ok(t, err)
		ok(t, object.Body.Close())
	}
	return raw
}

func itemOf(attributes map[string]types.AttributeValue) Item {
	it := Item{}
	for name, attribute := range attributes {
		v := it[name]
		switch attribute := attribute.(type) {
		case *types.AttributeValueMemberB:
			v.B = attribute.Value
		case *types.AttributeValueMemberN:
			v.N = attribute.Value
		case *types.AttributeValueMemberS:
			v.S = attribute.Value
		}
		it[name] = v
	}
	return it
}

// Read decodes a file of gzipped JSON.
func Read[Fixture any](t testing.TB, path string) (f Fixture) {
	t.Helper()
	data, err := os.ReadFile(path)
	ok(t, err)
	text, err := gzip.NewReader(bytes.NewReader(data))
	ok(t, err)
	ok(t, json.NewDecoder(text).Decode(&f))
	return f
}

// Write makes a file for Read. It never replaces one.
func Write(t testing.TB, path string, fixture any) {
	t.Helper()
	ok(t, os.MkdirAll(filepath.Dir(path), 0o750))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	ok(t, err)
	text := gzip.NewWriter(file)
	ok(t, json.NewEncoder(text).Encode(fixture))
	ok(t, text.Close())
	ok(t, file.Close())
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
