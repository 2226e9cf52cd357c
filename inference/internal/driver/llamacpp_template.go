package driver

import (
	"context"
	"encoding/json"
	"sync"

	"edgesoak/inference/internal/chat"
	"edgesoak/inference/internal/wire"
	"edgesoak/internal/format/thinking"
	"edgesoak/trace"
)

// templateWatch knows whether llama-server's chat template opens the reasoning itself. A reply
// that max_tokens then cuts short holds no tag at all, and would pass for an answer.
type templateWatch struct {
	// plain holds the template arguments with which a prompt did not end in a tag. The server is asked once for each.
	plain sync.Map
	opens promptMemory
}

// check turns a reply that is all reasoning into the failure that it is.
func (w *templateWatch) check(ctx context.Context, client *wire.Client, call Call, fields map[string]any, row *trace.Request) {
	if row.Status != trace.StatusSuccess || row.FinishReason != "length" || row.Reasoning != "" || len(row.ToolCalls) > 0 {
		return
	}
	arguments, _ := json.Marshal([]any{fields["chat_template_kwargs"], fields["reasoning_effort"]}) // they have been sent
	if _, plain := w.plain.Load(string(arguments)); plain {
		return
	}
	opens, _ := w.opens.recall(ctx, call, func(ctx context.Context) (bool, error) {
		var templated struct{ Prompt string }
		err := client.JSON(ctx, "/apply-template", fields, &templated)
		return thinking.OpensReasoning(templated.Prompt), err
	})
	if !opens {
		if ctx.Err() == nil {
			w.plain.Store(string(arguments), true)
		}
		return
	}
	row.Status, row.ErrorCode, row.Error = trace.StatusError, trace.ErrorEmpty, chat.OnlyReasoning(row.FinishReason).Error()
	row.SetText(trace.ReasoningText, row.Answer)
	row.Answer, row.AnswerCut, row.FirstContentMS, row.Reasoning = "", false, nil, string(thinking.ClosingTag)
}
