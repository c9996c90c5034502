package sam_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tarry-run/tarry/internal/aws/deploy"
)

// transform runs SAM's own transform on template.yaml.
var transform = sync.OnceValues(func() ([]byte, error) {
	if out, err := exec.Command("python3", root+"/localstack/install.py", "sam").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("install SAM: %w\n%s", err, out)
	}
	cmd := exec.Command(root+"/.tools/sam/bin/python", "transform.py", root+"/template.yaml")
	cmd.Env, cmd.Stderr = append(os.Environ(), "AWS_DEFAULT_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true"), os.Stderr
	return cmd.Output()
})

type object = map[string]any

// transformed is the template after SAM's transform.
type transformed struct {
	Parameters map[string]object
	Conditions object
	Resources  map[string]struct {
		Type, DeletionPolicy string
		Properties           object
	}
}

func readTransformed(t *testing.T) (tpl transformed) {
	t.Helper()
	data, err := transform()
	check(t, err)
	check(t, json.Unmarshal(data, &tpl))
	return tpl
}

// resources returns the properties of each resource of a type, as its service gets
// them. Every scalar is a string, and a reference to a resource is that one's name.
func (tpl transformed) resources(kind string, parameters deploy.Values) map[string]object {
	values := deploy.Values{"AWS::Partition": "aws", "AWS::Region": "us-east-1", "AWS::AccountId": "123456789012"}
	for name, p := range tpl.Parameters {
		values[name] = fmt.Sprint(p["Default"])
	}
	maps.Copy(values, parameters)
	all := map[string]object{}
	for name, r := range tpl.Resources {
		if r.Type == kind {
			all[name] = tpl.resolve(r.Properties, values).(object)
		}
	}
	return all
}

var placeholder = regexp.MustCompile(`\$\{[^}]+\}`)

// resolve evaluates the functions in v. AWS::NoValue is nil.
func (tpl transformed) resolve(v any, values deploy.Values) any {
	switch v := v.(type) {
	case []any:
		var list []any
		for _, item := range v {
			if item = tpl.resolve(item, values); item != nil {
				list = append(list, item)
			}
		}
		return list
	case object:
		fields := object{}
		for key, arg := range v {
			if key == "Ref" || strings.HasPrefix(key, "Fn::") {
				return tpl.call(key, arg, values)
			}
			if arg = tpl.resolve(arg, values); arg != nil {
				fields[key] = arg
			}
		}
		return fields
	}
	return fmt.Sprint(v)
}

func (tpl transformed) call(function string, arg any, values deploy.Values) any {
	args, _ := arg.([]any)
	at := func(i int) any { return tpl.resolve(args[i], values) }
	switch function {
	case "Ref":
		if value, ok := values[arg.(string)]; ok {
			return value
		} else if arg == "AWS::NoValue" {
			return nil
		}
		return arg
	case "Fn::GetAtt":
		return at(0)
	case "Fn::Join": // of a list parameter, which is kept as its text
		return at(1)
	case "Fn::Sub":
		return placeholder.ReplaceAllStringFunc(arg.(string), func(s string) string { return tpl.call("Ref", s[2:len(s)-1], values).(string) })
	case "Fn::Equals":
		return at(0) == at(1)
	case "Fn::Not":
		return !at(0).(bool)
	case "Fn::If":
		if tpl.resolve(tpl.Conditions[args[0].(string)], values).(bool) {
			return at(1)
		}
		return at(2)
	}
	panic("the test does not know " + function)
}

// field returns the value at a path, or nil.
func field(v any, path ...string) any {
	for _, key := range path {
		fields, _ := v.(object)
		v = fields[key]
	}
	return v
}

// number returns the number at a path, or 0.
func number(v any, path ...string) int {
	n, _ := strconv.Atoi(fmt.Sprint(field(v, path...)))
	return n
}

// list returns v as a list, as IAM reads a single value.
func list(v any) []any {
	if items, ok := v.([]any); ok || v == nil {
		return items
	}
	return []any{v}
}
