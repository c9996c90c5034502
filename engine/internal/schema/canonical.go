package schema

import (
	"encoding/json"
	"math/big"
)

// Canonical returns one spelling for JSON texts of equal value: keys are sorted,
// and 17, 17.0 and 1.7e1 are alike. Text that Parse refuses is returned as it is.
func Canonical(text string) string {
	value, err := Parse(text)
	if err != nil {
		return text
	}
	out, err := json.Marshal(canonical(value))
	if err != nil {
		return text
	}
	return string(out)
}

func canonical(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = canonical(member)
		}
	case []any:
		for i, item := range value {
			value[i] = canonical(item)
		}
	case json.Number:
		return Decimal(value)
	}
	return value
}

// Decimal writes n without an exponent or needless zeros.
func Decimal(n json.Number) json.Number {
	exact, ok := new(big.Rat).SetString(n.String())
	if !ok {
		return n
	}
	decimals, _ := exact.FloatPrec()
	return json.Number(exact.FloatString(decimals))
}
