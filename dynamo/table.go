package dynamo

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	dueIndex      = "due"
	expiresAt     = "expires_at"
	createTimeout = 2 * time.Minute
)

// definition describes the table. A test holds template.yaml to it.
func definition(table *string) *dynamodb.CreateTableInput {
	keys := func(hash, sort string) []types.KeySchemaElement {
		return []types.KeySchemaElement{
			{AttributeName: &hash, KeyType: types.KeyTypeHash},
			{AttributeName: &sort, KeyType: types.KeyTypeRange},
		}
	}
	return &dynamodb.CreateTableInput{
		TableName:   table,
		BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: new("pk"), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: new("sk"), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: new("due_shard"), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: new("due_at"), AttributeType: types.ScalarAttributeTypeN},
		},
		KeySchema: keys("pk", "sk"),
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{{
			IndexName:  new(dueIndex),
			KeySchema:  keys("due_shard", "due_at"),
			Projection: &types.Projection{ProjectionType: types.ProjectionTypeKeysOnly},
		}},
	}
}

// timeToLive is the part of the definition that CreateTable does not take.
func timeToLive() *types.TimeToLiveSpecification {
	return &types.TimeToLiveSpecification{AttributeName: new(expiresAt), Enabled: new(true)}
}

// Create makes the table and the bucket, unless they exist. It is meant for
// custom endpoints: on AWS the template makes them, with backups and policies.
func (s *Store) Create(ctx context.Context) error {
	if err := s.createTable(ctx); err != nil {
		return failed(err, "create table", *s.table)
	}
	return failed(s.createBucket(ctx), "create bucket", *s.bucket)
}

func (s *Store) createTable(ctx context.Context) error {
	_, err := s.db.CreateTable(ctx, definition(s.table))
	if _, exists := errors.AsType[*types.ResourceInUseException](err); err != nil && !exists {
		return err
	}
	waiter := dynamodb.NewTableExistsWaiter(s.db, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = 100*time.Millisecond, 2*time.Second
	})
	if err := waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: s.table}, createTimeout); err != nil {
		return err
	}
	_, err = s.db.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{TableName: s.table, TimeToLiveSpecification: timeToLive()})
	if err != nil && s.hasTimeToLive(ctx) { // DynamoDB refuses to enable it twice
		return nil
	}
	return err
}

func (s *Store) hasTimeToLive(ctx context.Context) bool {
	out, err := s.db.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: s.table})
	return err == nil && out.TimeToLiveDescription != nil && aws.ToString(out.TimeToLiveDescription.AttributeName) == expiresAt
}

func (s *Store) createBucket(ctx context.Context) error {
	in := &s3.CreateBucketInput{Bucket: s.bucket}
	if region := s.s3.Options().Region; region != "us-east-1" { // the one region that must not be named
		in.CreateBucketConfiguration = &s3types.CreateBucketConfiguration{
			LocationConstraint: s3types.BucketLocationConstraint(region),
		}
	}
	_, err := s.s3.CreateBucket(ctx, in)
	if _, exists := errors.AsType[*s3types.BucketAlreadyOwnedByYou](err); exists {
		return nil
	}
	return err
}
