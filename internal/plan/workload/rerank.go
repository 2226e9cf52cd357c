package workload

import (
	"encoding/json"
	"errors"
	"fmt"

	"edgesoak/trace"
)

var rerankKind = Kind{
	Name:     "rerank",
	Keys:     selectionKeys,
	Input:    promptsKey,
	Example:  promptsExample,
	Needs:    `"query" and "documents"`,
	lineKeys: []string{"query", "documents", "fields"},
	fromLine: readRerank,
	warmup: func(*Source) script {
		const document = "Red, green and blue."
		return rerank(warmupText, []string{document}, len(warmupText)+len(document), nil)
	},
}

const maxDocuments = 1000

func readRerank(l *line) (script, error) {
	if l.keys["query"] == nil && l.keys["documents"] == nil {
		return nil, nil
	}
	if l.keys["query"] == nil || l.keys["documents"] == nil {
		return nil, errors.New(`a rerank needs a query and its documents, as in {"query": "Opening hours?", ` +
			`"documents": ["We open at nine.", "Tea is free."]}`)
	}
	query, err := text("query", l.keys["query"])
	if err != nil {
		return nil, err
	}
	documents, size, err := texts("documents", l.keys["documents"], maxDocuments)
	if err != nil {
		return nil, err
	}
	fields, err := l.fields(l.keys["fields"])
	if fields["query"] != nil || fields["documents"] != nil {
		err = errors.New("fields: query and documents stand on the line itself, outside fields")
	}
	return rerank(query, documents, len(query)+size, fields), err
}

func rerank(query string, documents []string, size int, fields map[string]any) script {
	validate := func(_ *Source, body []byte, row *trace.Request) error {
		var reply struct {
			Results []struct {
				Index *int
				Score *float64 `json:"relevance_score"`
			}
			Usage usage
		}
		if err := json.Unmarshal(body, &reply); err != nil {
			return fmt.Errorf("the reply is not a ranking: %.200s", body)
		}
		if len(reply.Results) != len(documents) {
			return fmt.Errorf("the reply ranks %d of %d documents", len(reply.Results), len(documents))
		}
		seen := make([]bool, len(documents))
		for i, result := range reply.Results {
			switch {
			case result.Index == nil || *result.Index < 0 || *result.Index >= len(seen):
				return fmt.Errorf("result %d has no index of a document", i)
			case seen[*result.Index]:
				return fmt.Errorf("the reply ranks document %d twice", *result.Index)
			case result.Score == nil: // llama.cpp writes NaN as null
				row.AnswerBroken = true
				return fmt.Errorf("the relevance_score of document %d is not a finite number", *result.Index)
			}
			seen[*result.Index] = true
		}
		row.InputTokens = reply.Usage.inputTokens()
		return nil
	}
	// The server scores every document whatever top_n says, and only the whole list shows that it did.
	request := merged(fields, map[string]any{"query": query, "documents": documents, "top_n": len(documents)})
	return &post{route: "/v1/rerank", fields: request, bytes: size, inputs: new(len(documents)), validate: validate}
}
