package samlocal

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Gaps names each function and event source that no sample stands for, and each sample
// that has no function.
func (t Template) Gaps(samples []Sample) (gaps []string) {
	functions := t.Functions()
	for _, s := range samples {
		if functions[s.Function()] == "" {
			gaps = append(gaps, fmt.Sprintf("events/%s.json is for %s, and the template has no such function", s.Name, s.Function()))
		}
	}
	for function, id := range functions {
		own := slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return s.Function() != function })
		if len(own) == 0 {
			gaps = append(gaps, fmt.Sprintf("%s has no sample: add events/%s.json", id, function))
			continue
		}
		for name, source := range t.sources(id) {
			if !slices.ContainsFunc(own, func(s Sample) bool { return t.sends(source, s.Event) }) {
				gaps = append(gaps, fmt.Sprintf("the %s source %s of %s has no sample: add events/%s-NAME.json", source.Type, name, id, function))
			}
		}
	}
	slices.Sort(gaps)
	return gaps
}

// sources returns a function's Events, and the mappings that are written out for it.
func (t Template) sources(id string) map[string]Source {
	sources := map[string]Source{}
	maps.Copy(sources, t.Resources[id].Properties.Events)
	for name, r := range t.Resources {
		if r.Type == "AWS::Lambda::EventSourceMapping" && lastPart(r.Properties.FunctionName) == id {
			source := Source{Type: "SQS"}
			source.Properties.Queue = r.Properties.EventSourceArn
			sources[name] = source
		}
	}
	return sources
}

// sends reports whether an event is one that source could send. Nothing stands for a
// kind of source that is not known here.
func (t Template) sends(source Source, data []byte) bool {
	var event struct {
		Records    []struct{ EventSourceARN string }
		Resource   string
		DetailType string `json:"detail-type"`
	}
	if json.Unmarshal(data, &event) != nil {
		return false
	}
	switch source.Type {
	case "SQS":
		name := strings.ReplaceAll(t.Resources[lastPart(source.Properties.Queue)].Properties.QueueName, stackName, "tarry")
		return len(event.Records) > 0 && lastPart(event.Records[0].EventSourceARN) == name
	case "Api":
		return event.Resource == source.Properties.Path
	case "Schedule":
		return event.DetailType == "Scheduled Event"
	}
	return false
}

func lastPart(arn string) string { return arn[strings.LastIndex(arn, ":")+1:] }
