# AWS on a laptop: docker compose -f localstack/compose.yaml up --wait
name: tarry
services:
  localstack:
    image: localstack/localstack:4.14.0 # the last image that needs no account
    ports:
      - "127.0.0.1:${LOCALSTACK_PORT:-4566}:4566"
    environment:
      SERVICES: dynamodb,s3,secretsmanager,sqs
      SQS_ENDPOINT_STRATEGY: path
      SQS_DISABLE_CLOUDWATCH_METRICS: "1"
      # No telemetry and no downloads.
      DISABLE_EVENTS: "1"
      DNS_ADDRESS: "0"
      SKIP_SSL_CERT_DOWNLOAD: "1"
