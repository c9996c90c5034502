package agent

import (
	"cmp"
	_ "embed" // for the table of models
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarry-run/tarry/engine/model"
)

// knownModels is searched as text, so it costs nothing until an agent is read.
//
//go:embed models.txt
var knownModels string

// figures are what the table says of one model.
type figures struct {
	window, output int
	price          *model.Price
}

func findModel(provider, name string) (figures, bool) {
	_, rest, ok := strings.Cut(knownModels, "\n"+provider+" "+name+" ")
	if !ok || strings.ContainsAny(name, " \n") {
		return figures{}, false
	}
	line, _, _ := strings.Cut(rest, "\n")
	var n []*float64 // nil for a figure that is not given
	for field := range strings.FieldsSeq(line) {
		if value, err := strconv.ParseFloat(field, 64); err == nil {
			n = append(n, &value)
		} else {
			n = append(n, nil)
		}
	}
	price := func(n []*float64) *model.Price {
		return &model.Price{Input: *n[0], Output: *n[1], CacheRead: n[2], CacheWrite: n[3]}
	}
	f := figures{window: int(*n[0]), output: int(*n[1]), price: price(n[2:])}
	if len(n) > 6 {
		f.price.LongAfter, f.price.Long = int(*n[6]), price(n[7:])
	}
	return f, true
}

// lookUp returns the figures of a model. They have no price unless its maker's list price is what it costs.
func lookUp(c model.Config) (figures, bool) {
	var host string
	if u, err := url.Parse(c.BaseURL); err == nil {
		host = strings.ToLower(u.Hostname())
	}
	provider, name, listed := c.Provider, c.Name, c.BaseURL == ""
	switch provider {
	case "anthropic":
		listed = listed || host == "api.anthropic.com"
	case "openai", "openai-compatible":
		// Any other compatible server may give a well-known name to a model of its own.
		if host == "api.openai.com" {
			provider, listed = "openai", true
		}
	case "bedrock":
		listed = listed || strings.Contains(host, "bedrock-runtime") && strings.HasSuffix(host, ".amazonaws.com")
		if strings.Contains(name, ":inference-profile/") || strings.Contains(name, ":foundation-model/") {
			_, name, _ = strings.Cut(name, "/")
		}
	}
	f, ok := findModel(provider, name)
	if _, base, _ := strings.Cut(name, "."); !ok && provider == "bedrock" {
		f, ok = findModel(provider, base) // a profile for another geography, whose price is its own
		listed = false
	}
	if !listed || changesPrice(c) {
		f.price = nil
	}
	return f, ok
}

// changesPrice reports whether the options ask for a tier, speed or place that is billed apart.
func changesPrice(c model.Config) bool {
	return slices.ContainsFunc([]string{"service_tier", "speed", "inference_geo", "serviceTier.type", "performanceConfig.latency"}, func(option string) bool {
		return !slices.Contains([]string{"", "auto", "default", "global", "standard", "standard_only"}, gjson.GetBytes(c.Options, option).Str)
	})
}

// completeModel fills in what agent.yaml leaves out, and warns of what it cannot know.
func (a *Agent) completeModel(c *model.Config) {
	warn := func(format string, args ...any) {
		a.Warnings = append(a.Warnings, fmt.Sprintf("model %.140q ", c.Name)+fmt.Sprintf(format, args...))
	}
	f, known := lookUp(*c)
	c.OutputLimit = f.output
	if c.Price == nil {
		c.Price = f.price
	}
	switch {
	case c.Provider == "scripted":
	case !known && c.ContextWindow == 0 && c.Price == nil:
		warn("is unknown, so its context window is taken to be %d tokens and its cost 0; check its name, or set context_window and price", defaultContextWindow)
	case !known && c.ContextWindow == 0:
		warn("is unknown, so its context window is taken to be %d tokens; check its name, or set context_window", defaultContextWindow)
	case !known && c.Price == nil && c.BaseURL == "":
		warn("is unknown, so its cost is counted as 0; check its name, or set price")
	case known && c.MaxOutputTokens > f.output:
		warn("writes at most %d tokens, so its provider may refuse a max_output_tokens of %d", f.output, c.MaxOutputTokens)
	}
	c.ContextWindow = cmp.Or(c.ContextWindow, f.window, defaultContextWindow)
}
