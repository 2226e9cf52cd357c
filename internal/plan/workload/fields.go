package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/format/usertext"
)

// commonFields are well-known fields of a request. Servers ignore a name that they
// do not know, so a near miss of these is refused; any other name is passed on.
var commonFields = []string{
	"temperature", "top_k", "top_p", "min_p", "top_a", "typical_p", "top_n_sigma", "tfs_z", "seed", "stop", "stop_token_ids", "samplers",
	"repeat_penalty", "repetition_penalty", "repeat_last_n", "presence_penalty", "frequency_penalty", "length_penalty",
	"mirostat", "mirostat_tau", "mirostat_eta", "logit_bias", "grammar", "grammar_lazy", "json_schema", "response_format",
	"min_keep", "min_tokens", "n_keep", "logprobs", "top_logprobs", "tools", "tool_choice", "parallel_tool_calls",
	"chat_template", "chat_template_kwargs", "reasoning_format", "reasoning_effort", "reasoning_budget", "top_n",
}

// otherFields are real fields that look like a near miss of a common one.
var otherFields = []string{"format", "encoding_format", "reasoning", "num_keep", "parse_tool_calls"}

// CheckField refuses a field of a request that a user may not set, or has
// misspelt. table is where it was written: "sampling" or "fields".
func CheckField(name, table string) error {
	setBy, owned := promptfile.OwnedFields[name]
	switch {
	case slices.Contains(commonFields, name), slices.Contains(otherFields, name):
		return nil
	case owned && setBy == "":
		return fmt.Errorf("%s cannot be set, because the timings depend on it", name)
	case owned:
		return fmt.Errorf("%s is set through %s, outside %s", name, setBy, table)
	}
	if nearest := usertext.Nearest(name, commonFields); nearest != "" && len(name) <= len(nearest)+2 {
		return fmt.Errorf("a server would ignore the unknown name %q; did you mean %q?", name, nearest)
	}
	return nil
}

// fields reads the "fields" of a prompt. Objects and lists stay as they were
// written, because a model fills in a schema's properties in that order.
func (l *line) fields(value json.RawMessage) (map[string]any, error) {
	var written map[string]json.RawMessage
	if value != nil && json.Unmarshal(value, &written) != nil {
		return nil, errors.New(`fields must be an object, as in {"response_format": {"type": "json_object"}}`)
	}
	fields := make(map[string]any, len(written))
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if l.firstReading {
			if err := CheckField(name, "fields"); err != nil {
				return nil, fmt.Errorf("fields: %w", err)
			}
		}
		fields[name] = fieldValue(written[name])
	}
	return fields, nil
}

// fieldValue gives a plain value the type that it would have in a plan.
func fieldValue(raw json.RawMessage) any {
	if whole, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return whole
	}
	var value any
	if raw[0] == '{' || raw[0] == '[' || json.Unmarshal(raw, &value) != nil {
		return raw
	}
	return value
}

// merged returns the fields of under with those of over on top.
func merged(under, over map[string]any) map[string]any {
	if len(over) == 0 {
		return under
	}
	all := make(map[string]any, len(under)+len(over))
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
