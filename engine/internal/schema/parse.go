package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits on a document. Numbers are compared exactly, which takes time and
// memory in proportion to their exponent.
const (
	maxDepth        = 64
	maxNumberLength = 128
	maxExponent     = 400
)

// Parse decodes one JSON value, with numbers as json.Number. It refuses what
// two decoders could read in two ways: a repeated key, or invalid UTF-8.
func Parse(text string) (any, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("not valid UTF-8")
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	value, err := parseValue(dec, 0)
	if err != nil {
		return nil, err
	}
	if strings.Trim(text[dec.InputOffset():], " \t\r\n") != "" {
		return nil, errors.New("not valid JSON: more text follows the first value")
	}
	return value, nil
}

func parseValue(dec *json.Decoder, depth int) (any, error) {
	token, err := nextToken(dec)
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Number:
		return token, checkNumber(token.String())
	case json.Delim:
		if depth == maxDepth {
			return nil, fmt.Errorf("nested more than %d levels deep", maxDepth)
		}
		if token == '{' {
			return parseObject(dec, depth+1)
		}
		return parseArray(dec, depth+1)
	}
	return token, nil
}

func parseObject(dec *json.Decoder, depth int) (any, error) {
	object := map[string]any{}
	for dec.More() {
		token, err := nextToken(dec)
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, repeated := object[key]; repeated {
			return nil, fmt.Errorf("the key %.60q appears twice", key)
		}
		if object[key], err = parseValue(dec, depth); err != nil {
			return nil, err
		}
	}
	_, err := nextToken(dec)
	return object, err
}

func parseArray(dec *json.Decoder, depth int) (any, error) {
	array := []any{}
	for dec.More() {
		item, err := parseValue(dec, depth)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := nextToken(dec)
	return array, err
}

func nextToken(dec *json.Decoder) (json.Token, error) {
	token, err := dec.Token()
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("not valid JSON: it ends too soon")
	case err != nil:
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	return token, nil
}

func checkNumber(number string) error {
	if len(number) > maxNumberLength {
		return fmt.Errorf("a number is longer than %d characters", maxNumberLength)
	}
	_, err := strconv.ParseFloat(number, 64)
	_, digits, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, _ := strconv.Atoi(digits) // 0 if there is none, and the extreme on overflow
	if err != nil || exponent > maxExponent || exponent < -maxExponent {
		return fmt.Errorf("the number %s is out of range", number)
	}
	return nil
}
