// Package samlocal gives the samples in events/ to the built functions, through
// "sam local invoke" or Lambda's runtime interface emulator, and checks what comes of it.
package samlocal

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

// stackName stands for the stack's name in what resolve.py prints.
const stackName = "{stack}"

// ContainerEndpoint is LocalStack, as a container on its network sees it.
const ContainerEndpoint = "http://localstack:4566"

// Template is a built template, as SAM resolves it.
type Template struct {
	// Build is the folder that "sam build" wrote.
	Build     string
	Resources map[string]Resource
}

// Resource is the part of a resource that an invocation depends on.
type Resource struct {
	Type       string
	Properties struct {
		// Of a function.
		Timeout, MemorySize json.Number
		Environment         struct{ Variables map[string]variable }
		Events              map[string]Source
		// Of a queue.
		QueueName string
		// Of an event source mapping.
		FunctionName, EventSourceArn string
	}
}

// variable is the text of a value. As in sam local, one that is left unresolved is empty.
type variable string

func (v *variable) UnmarshalJSON(data []byte) error {
	if value := gjson.ParseBytes(data); value.Type != gjson.JSON {
		*v = variable(value.String())
	}
	return nil
}

// Source is one of a function's Events.
type Source struct {
	Type       string
	Properties struct{ Queue, Path string }
}

// Load reads the template in build, with the SAM that is installed in the repository at root.
func Load(ctx context.Context, root, build string) (Template, error) {
	t := Template{Build: build}
	cmd := command(ctx, filepath.Join(root, ".tools/sam/bin/python"), filepath.Join(root, "tests/sam/resolve.py"), t.file())
	cmd.Stderr = os.Stderr
	resolved, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(resolved, &t.Resources)
	}
	if err != nil {
		return t, fmt.Errorf("resolve %s: %w", t.file(), err)
	}
	return t, nil
}

func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, program, args...)
}

func (t Template) file() string { return filepath.Join(t.Build, "template.yaml") }

// Functions returns the logical id of each function, by the name that starts its samples.
func (t Template) Functions() map[string]string {
	functions := map[string]string{}
	for id, r := range t.Resources {
		if r.Type == "AWS::Serverless::Function" || r.Type == "AWS::Lambda::Function" {
			functions[strings.ToLower(strings.TrimSuffix(id, "Function"))] = id
		}
	}
	return functions
}

// Bootstrap returns the path of a function's program.
func (t Template) Bootstrap(id string) string { return filepath.Join(t.Build, id, "bootstrap") }

// Environment returns what Lambda would tell a function of the stack behind endpoint.
func (t Template) Environment(id, stack, endpoint string) map[string]string {
	p := t.Resources[id].Properties
	all := map[string]string{"AWS_LAMBDA_FUNCTION_TIMEOUT": p.Timeout.String(), "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": p.MemorySize.String()}
	for name, value := range p.Environment.Variables {
		all[name] = string(value)
	}
	maps.Copy(all, t.references(id, stack, endpoint))
	return all
}

// Overrides returns the Parameters of an --env-vars file, such as localstack/env.json.
func (t Template) Overrides(stack string) map[string]string {
	all := map[string]string{"TARRY_TRANSFER_MODE": "BUFFERED"} // sam local cannot stream
	for _, id := range t.Functions() {
		maps.Copy(all, t.references(id, stack, ContainerEndpoint))
	}
	return all
}

// references returns the variables of a function that only a deployment could fill in.
func (t Template) references(id, stack, endpoint string) map[string]string {
	found := map[string]string{"AWS_ENDPOINT_URL": endpoint}
	for name, value := range t.Resources[id].Properties.Environment.Variables {
		text := string(value)
		switch target := t.Resources[text]; target.Type {
		case "AWS::DynamoDB::Table", "AWS::S3::Bucket":
			text = stackName
		case "AWS::SQS::Queue":
			text = endpoint + "/queue/us-east-1/000000000000/" + target.Properties.QueueName
		}
		if strings.Contains(text, stackName) {
			found[name] = strings.ReplaceAll(text, stackName, stack)
		}
	}
	return found
}
