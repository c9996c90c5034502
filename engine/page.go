package engine

import (
	"cmp"
	"strconv"

	"github.com/tarry-run/tarry/engine/internal/codec"
	"github.com/tarry-run/tarry/internal/store"
)

const (
	defaultPage = 100
	maxPage     = 1000
	// maxPageSize ends a page early, well under Lambda's 6 MB for a response.
	maxPageSize = 2 << 20
)

// pager fills one page of a List.
type pager[T any] struct {
	List[T]
	limit, size int
	cursor      string
}

func newPager[T any](p Page) (*pager[T], error) {
	if p.Limit < 0 || p.Limit > maxPage {
		return nil, invalid("limit", "%d is not from 1 to %d", p.Limit, maxPage)
	}
	if len(p.After) > 2*maxID || !plain(p.After) {
		return nil, errCursor(p)
	}
	return &pager[T]{List: List[T]{Data: []T{}}, limit: cmp.Or(p.Limit, defaultPage)}, nil
}

// add appends an item, after which the list goes on from cursor. It returns
// false, and adds nothing, if the page is full.
func (p *pager[T]) add(item T, cursor string) bool {
	data, _ := codec.Marshal(item) // a view always encodes
	p.size += len(data)
	if len(p.Data) == p.limit || len(p.Data) > 0 && p.size > maxPageSize {
		p.Next = &p.cursor
		return false
	}
	p.Data, p.cursor = append(p.Data, item), cursor
	return true
}

// records returns the range that fills the page from a space.
func (p *pager[T]) records(space, prefix, after string) store.Range {
	return store.Range{Space: space, Prefix: prefix, After: after, Limit: p.limit + 1}
}

// seqAfter reads a cursor that is an event's number.
func seqAfter(p Page) (uint64, error) {
	seq, err := strconv.ParseUint(cmp.Or(p.After, "0"), 10, 63)
	if err != nil {
		return 0, errCursor(p)
	}
	return seq, nil
}

func formatSeq(seq uint64) string { return strconv.FormatUint(seq, 10) }

func errCursor(p Page) error {
	return invalid("after", "%.40q is not a cursor of this list; pass the next of the page before", p.After)
}
