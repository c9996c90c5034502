package dynamo

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/tarry-run/tarry/internal/store"
)

// A partition takes 1,000 write units a second, so each space, and the index,
// is spread over several. Changing a number strands what is already stored.
const (
	recordShards = 4
	dueShards    = 8
)

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func millis(t time.Time) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(t.UnixMilli(), 10)}
}

func textOf(it item, name string) string {
	if v, ok := it[name].(*types.AttributeValueMemberS); ok {
		return v.Value
	}
	return ""
}

func withData(it item, data []byte) item {
	if len(data) > 0 {
		it["d"] = &types.AttributeValueMemberB{Value: data}
	}
	return it
}

func dataOf(it item) []byte {
	if v, ok := it["d"].(*types.AttributeValueMemberB); ok {
		return v.Value
	}
	return nil
}

func dueOf(it item) time.Time { return timeOf(it, "due_at", time.Millisecond) }

// timeOf reads a number of units since 1970.
func timeOf(it item, name string, unit time.Duration) time.Time {
	if v, ok := it[name].(*types.AttributeValueMemberN); ok {
		if n, err := strconv.ParseInt(v.Value, 10, 64); err == nil {
			return time.UnixMilli(n * unit.Milliseconds()).UTC()
		}
	}
	return time.Time{}
}

func shardOf(name string, shards int) int {
	return int(crc32.ChecksumIEEE([]byte(name))>>1) % shards
}

func journalPK(journal string) string { return "j#" + journal }

func commitSK(seq uint64) string { return fmt.Sprintf("%016x", seq) }

func commitOf(it item) (store.Commit, error) {
	seq, err := strconv.ParseUint(textOf(it, "sk"), 16, 64)
	return store.Commit{Seq: seq, Data: dataOf(it)}, err
}

func spacePK(space string, shard int) string { return fmt.Sprintf("r%d#%s", shard, space) }

// recordSK is never empty, which DynamoDB would refuse.
func recordSK(id string) string { return "#" + id }

// recordShard returns the shard of an id's group.
func recordShard(id string) int {
	group, _, _ := strings.Cut(id, store.GroupMark)
	return shardOf(group, recordShards)
}

func recordKey(key store.Key) item {
	return item{"pk": text(spacePK(key.Space, recordShard(key.ID))), "sk": text(recordSK(key.ID))}
}

func keyOf(it item) store.Key {
	_, space, _ := strings.Cut(textOf(it, "pk"), "#")
	return store.Key{Space: space, ID: strings.TrimPrefix(textOf(it, "sk"), "#")}
}

func recordItem(r store.Record) item {
	it := withData(recordKey(r.Key), r.Data)
	it["v"] = text(string(r.Version))
	if !r.Due.IsZero() {
		it["due_shard"] = text(strconv.Itoa(shardOf(r.Space+r.ID, dueShards)))
		it["due_at"] = millis(r.Due)
	}
	if !r.Expires.IsZero() {
		it[expiresAt] = &types.AttributeValueMemberN{Value: strconv.FormatInt(r.Expires.Unix(), 10)}
	}
	return it
}

func recordOf(it item) store.Record {
	return store.Record{
		Key: keyOf(it), Version: store.Version(textOf(it, "v")), Data: dataOf(it),
		Due: dueOf(it), Expires: timeOf(it, expiresAt, time.Second),
	}
}
