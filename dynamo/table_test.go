package dynamo

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

// asJSON copies from into a T, matching fields by name.
func asJSON[T any](t *testing.T, from any) (to T) {
	t.Helper()
	data, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(data, &to)
	}
	if err != nil {
		t.Fatal(err)
	}
	return to
}

func TestTheTemplateHasTheSameTable(t *testing.T) {
	var template map[string]any
	data, err := os.ReadFile("../template.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &template)
	}
	if err != nil {
		t.Fatal(err)
	}
	// CloudFormation names a table's properties as CreateTable does.
	properties := asJSON[struct {
		Table struct{ Properties map[string]any }
	}](t, template["Resources"]).Table.Properties
	delete(properties, "SSESpecification") // a parameter's choice
	deployed := asJSON[dynamodb.CreateTableInput](t, properties)

	if diff := cmp.Diff(asJSON[any](t, definition(deployed.TableName)), asJSON[any](t, deployed)); diff != "" {
		t.Errorf("(-definition +template.yaml):\n%s", diff)
	}
	if diff := cmp.Diff(asJSON[any](t, timeToLive()), properties["TimeToLiveSpecification"]); diff != "" {
		t.Errorf("the time to live (-definition +template.yaml):\n%s", diff)
	}
}
