package handler

import (
	"encoding/json"

	"github.com/tarry-run/tarry/engine"
	"github.com/tarry-run/tarry/internal/queue"
	"github.com/tarry-run/tarry/internal/strictjson"
)

// maxEnvelopes is how many envelopes may lie around one message.
const maxEnvelopes = 8

// envelope has the fields by which an SNS or an EventBridge envelope is known
// and opened.
type envelope struct {
	Type      string `json:"Type"`
	TopicARN  string `json:"TopicArn"`
	MessageID string `json:"MessageId"`
	Message   string `json:"Message"`

	ID         string          `json:"id"`
	DetailType *string         `json:"detail-type"`
	Detail     json.RawMessage `json:"detail"`
}

// decode reads the message in d, inside whatever envelopes, and returns an id
// that its repeats share. That is the innermost envelope's if it has one:
// SNS and EventBridge may deliver twice, and each hop would add a fresh id.
// After an error, into holds what could be read.
func decode(d queue.Delivery, into any) (id string, err error) {
	body, id := []byte(d.Body), originalID(d)
	for range maxEnvelopes + 1 {
		var e envelope
		_ = json.Unmarshal(strictjson.Trim(body), &e) // what is no envelope is judged as a message
		switch {
		case e.TopicARN != "" && e.Type == "Notification":
			body, e.ID = []byte(e.Message), e.MessageID
		case e.TopicARN != "" && e.Type != "":
			return id, malformed("this is an SNS %.64q, not a notification", e.Type)
		case e.DetailType != nil && e.Detail != nil:
			body = e.Detail
		default:
			if err := strictjson.DecodeDocument(body, into); err != nil {
				return id, malformed("%v", err)
			}
			return id, nil
		}
		if engine.CheckID("id", e.ID) == nil {
			id = e.ID
		}
	}
	return id, malformed("the message lies in more than %d envelopes", maxEnvelopes)
}
