package dynamo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/tarry-run/tarry/internal/store"
)

// nonceLength is in characters, of five random bits each.
const nonceLength = 13

// Append implements store.Store.
func (s *Store) Append(ctx context.Context, journal string, c store.Commit) error {
	if err := store.CheckAppend(journal, c); err != nil {
		return err
	}
	nonce := rand.Text()[:nonceLength]
	_, err := s.db.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:           s.table,
		Item:                withData(item{"pk": text(journalPK(journal)), "sk": text(commitSK(c.Seq)), "n": text(nonce)}, c.Data),
		ConditionExpression: new("attribute_not_exists(pk)"),

		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	})
	// When a reply is lost the SDK sends the write again, and it meets itself.
	if taken, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok && textOf(taken.Item, "n") == nonce {
		return nil
	}
	return failed(err, "append to", journal)
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, journal string, from uint64, limit int) ([]store.Commit, error) {
	if err := store.CheckPage(limit, journal); err != nil {
		return nil, err
	}
	commits, err := s.commits(ctx, s.partition(journalPK(journal), "sk >= :sk", commitSK(from)), limit)
	return commits, failed(err, "read", journal)
}

// Last implements store.Store.
func (s *Store) Last(ctx context.Context, journal string, upTo uint64) (store.Commit, error) {
	if err := store.CheckNames(journal); err != nil {
		return store.Commit{}, err
	}
	in := s.partition(journalPK(journal), "sk <= :sk", commitSK(upTo))
	in.ScanIndexForward = new(false)
	commits, err := s.commits(ctx, in, 1)
	if len(commits) == 0 {
		return store.Commit{}, failed(cmp.Or(err, store.ErrNotFound), "read the last commit of", journal)
	}
	return commits[0], nil
}

func (s *Store) commits(ctx context.Context, in *dynamodb.QueryInput, limit int) ([]store.Commit, error) {
	items, err := s.query(ctx, in, limit)
	if err != nil {
		return nil, err
	}
	commits := make([]store.Commit, len(items))
	for i, it := range items {
		if commits[i], err = commitOf(it); err != nil {
			return nil, err
		}
	}
	return commits, nil
}
