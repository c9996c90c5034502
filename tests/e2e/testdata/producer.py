"""A backend that knows only SQS: it sends a turn, approves its call, and prints how it ended.

Usage: producer.py STACK INPUT
"""

import json
import sys

import boto3

stack, text = sys.argv[1:]
sqs = boto3.resource("sqs")
turns, approvals, notifications = (
    sqs.get_queue_by_name(QueueName=f"{stack}-{name}") for name in ("turns.fifo", "approvals", "notifications")
)


def hear(kind):
    while True:
        for message in notifications.receive_messages(WaitTimeSeconds=1):
            message.delete()
            notification = json.loads(message.body)
            if notification["type"] == kind:
                return notification


turn = {"session_id": "order-17", "id": "msg-1", "agent": "support", "input": text, "metadata": {"from": "boto3"}}
turns.send_message(MessageBody=json.dumps(turn), MessageGroupId="order-17", MessageDeduplicationId="msg-1")
approval = hear("approval.requested")["approval"]
approvals.send_message(MessageBody=json.dumps({"approval_id": approval["id"], "decision": "approve"}))
print(json.dumps(hear("turn.completed")))
