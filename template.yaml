AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Tarry, a durable runtime for LLM agents

Parameters:
  Architecture:
    Type: String
    AllowedValues: [arm64, x86_64]
    Default: arm64
  CorsOrigins:
    Description: The sites whose pages may call the API, like https://app.example.com, with commas between them.
    Type: String
    Default: ""
  MaxRuns:
    Description: How many sessions can work at once. The rest wait in the queue.
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 100

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 512
    # A long turn wakes itself through SQS, which Lambda would otherwise take
    # for a runaway loop and stop after about 16 hops.
    RecursiveLoop: Allow
    LoggingConfig:
      LogFormat: JSON
    Environment:
      Variables:
        TARRY_TABLE: !Ref Table
        TARRY_BUCKET: !Ref Bucket
        TARRY_RUNS_QUEUE: !Ref RunsQueue
        TARRY_NOTIFICATIONS_QUEUE: !Ref NotificationsQueue
        AWS_ENDPOINT_URL: "" # sam local sets only variables that are declared

Resources:
  Api:
    Type: AWS::Serverless::Api
    Properties:
      StageName: live
      OpenApiVersion: 3.0.1 # without it, SAM adds a second stage
      EndpointConfiguration:
        Type: REGIONAL

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/api
      Timeout: 900 # the longest that API Gateway streams
      Environment:
        Variables:
          TARRY_TRANSFER_MODE: RESPONSE_STREAM # must match the events', which a request does not show
          TARRY_CORS_ORIGINS: !Ref CorsOrigins
      Policies:
        - !Ref EnginePolicy
      Events:
        Root:
          Type: Api
          Properties: {RestApiId: !Ref Api, Path: /, Method: ANY, ResponseTransferMode: RESPONSE_STREAM}
        Rest:
          Type: Api
          Properties: {RestApiId: !Ref Api, Path: "/{proxy+}", Method: ANY, ResponseTransferMode: RESPONSE_STREAM, TimeoutInMillis: 900000}

  TurnFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/turn
      Timeout: 30
      Environment:
        Variables:
          TARRY_TURNS_QUEUE: !Ref TurnsQueue
          TARRY_TURNS_DEAD_QUEUE: !Ref TurnsDeadQueue
      Policies:
        - !Ref EnginePolicy
        - Statement:
            - Effect: Allow
              Action: [sqs:ChangeMessageVisibility]
              Resource: !GetAtt TurnsQueue.Arn
            - Effect: Allow
              Action: [sqs:SendMessage]
              Resource: !GetAtt TurnsDeadQueue.Arn
      Events:
        Turns:
          Type: SQS
          Properties:
            Queue: !GetAtt TurnsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 50}

  ApprovalFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/approval
      Timeout: 30
      Environment:
        Variables:
          TARRY_APPROVALS_QUEUE: !Ref ApprovalsQueue
          TARRY_APPROVALS_DEAD_QUEUE: !Ref ApprovalsDeadQueue
      Policies:
        - !Ref EnginePolicy
        - Statement:
            - Effect: Allow
              Action: [sqs:ChangeMessageVisibility]
              Resource: !GetAtt ApprovalsQueue.Arn
            - Effect: Allow
              Action: [sqs:SendMessage]
              Resource: !GetAtt ApprovalsDeadQueue.Arn
      Events:
        Approvals:
          Type: SQS
          Properties:
            Queue: !GetAtt ApprovalsQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 10}

  RunFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/run
      Timeout: 900
      MemorySize: 1024
      Environment:
        Variables:
          TARRY_LEASE: 30s
          TARRY_PUBLIC_URL: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
          TARRY_SECRET_PREFIX: !Sub ${AWS::StackName}/
      Policies:
        - !Ref EnginePolicy
        - Statement:
            - Effect: Allow
              Action: [sqs:ChangeMessageVisibility]
              Resource: !GetAtt RunsQueue.Arn
            - Effect: Allow
              Action: [secretsmanager:GetSecretValue]
              Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/*
            - Effect: Allow
              Action: [lambda:InvokeFunction] # a function becomes a tool by its tag
              Resource: !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:*
              Condition:
                StringEquals: {"aws:ResourceTag/tarry-tool": !Ref "AWS::StackName"}
            - Effect: Allow
              Action: [bedrock:InvokeModelWithResponseStream, bedrock:ApplyGuardrail]
              # An inference profile may route to a model in any region.
              Resource:
                - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
                - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
                - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*
                - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:guardrail/*
      Events:
        Wakes:
          Type: SQS
          Properties:
            Queue: !GetAtt RunsQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            # Reserved concurrency would throttle instead, and a throttled
            # message spends its receives.
            ScalingConfig: {MaximumConcurrency: !Ref MaxRuns}

  SweepFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: go1.x
    Properties:
      CodeUri: functions/sweep
      Timeout: 55
      Environment:
        Variables:
          TARRY_RUNS_DEAD_QUEUE: !Ref RunsDeadQueue
          TARRY_SECRET_PREFIX: !Sub ${AWS::StackName}/
      Policies:
        - !Ref EnginePolicy
        - Statement:
            - Effect: Allow
              Action: [secretsmanager:GetSecretValue]
              Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${AWS::StackName}/*
            - Effect: Allow
              Action: [sqs:ReceiveMessage, sqs:ChangeMessageVisibility, sqs:DeleteMessage]
              Resource: !GetAtt RunsDeadQueue.Arn
            - Effect: Allow
              Action: [dynamodb:Query]
              Resource: !Sub ${Table.Arn}/index/due
            - Effect: Allow
              Action: [dynamodb:BatchWriteItem]
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [s3:DeleteObject]
              Resource: !Sub ${Bucket.Arn}/*
      EventInvokeConfig:
        MaximumRetryAttempts: 0 # the next minute is the retry
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  EnginePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every Tarry function needs
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/*
          - Effect: Allow
            Action: [s3:ListBucket] # without it, S3 calls a missing object forbidden
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: [sqs:SendMessage]
            Resource: !GetAtt RunsQueue.Arn
          - Effect: Allow
            Action: [sqs:SendMessage]
            Resource: !GetAtt NotificationsQueue.Arn

  # The table and the bucket outlive the stack.
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: due_shard, AttributeType: S}
        - {AttributeName: due_at, AttributeType: "N"}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - {AttributeName: due_shard, KeyType: HASH}
            - {AttributeName: due_at, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  # Every queue keeps its messages for 14 days, the most that SQS allows.
  TurnsQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-turns.fifo
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: 60
      RedrivePolicy: {deadLetterTargetArn: !GetAtt TurnsDeadQueue.Arn, maxReceiveCount: 20}

  TurnsDeadQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-turns-dead.fifo
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576

  ApprovalsQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-approvals
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: 60
      RedrivePolicy: {deadLetterTargetArn: !GetAtt ApprovalsDeadQueue.Arn, maxReceiveCount: 20}

  ApprovalsDeadQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-approvals-dead
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576

  RunsQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-runs.fifo
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576
      VisibilityTimeout: 900 # Lambda requires the function's timeout; run shortens it to the lease
      RedrivePolicy: {deadLetterTargetArn: !GetAtt RunsDeadQueue.Arn, maxReceiveCount: 10}

  RunsDeadQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-runs-dead.fifo
      FifoQueue: true
      DeduplicationScope: messageGroup
      FifoThroughputLimit: perMessageGroupId
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576

  NotificationsQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-notifications
      MessageRetentionPeriod: 1209600
      MaximumMessageSize: 1048576

Outputs:
  ApiUrl:
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
  TurnsQueueUrl:
    Value: !Ref TurnsQueue
  ApprovalsQueueUrl:
    Value: !Ref ApprovalsQueue
  NotificationsQueueUrl:
    Value: !Ref NotificationsQueue
  TableName:
    Value: !Ref Table
  BucketName:
    Value: !Ref Bucket
