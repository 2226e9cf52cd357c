package trace

import (
	"cmp"
	"encoding/json"
)

// The readers below name the fields that are common. A row with any other
// field is read by encoding/json, which takes longer and gives the same.

func parseRequest(line []byte) (r Request, err error) {
	in := jsonReader{rest: line}
	if in.request(&r); in.whole() {
		return r, nil
	}
	return unmarshal[Request](line)
}

func parseEvent(line []byte) (e Event, err error) {
	in := jsonReader{rest: line}
	if in.event(&e); in.whole() {
		return e, nil
	}
	return unmarshal[Event](line)
}

func unmarshal[T any](line []byte) (row T, err error) {
	err = json.Unmarshal(line, &row)
	return row, err
}

func (in *jsonReader) request(r *Request) {
	in.object(func(key []byte) {
		switch string(key) {
		case "request_id":
			r.ID = in.string()
		case "group":
			r.Group = in.string()
		case "turn":
			r.Turn = in.int()
		case "prompt_id":
			r.PromptID = in.string()
		case "class":
			r.Class = in.string()
		case "prompt_bytes":
			r.PromptBytes = in.int()
		case "conversation_id":
			r.ConversationID = in.string()
		case "conversation_turn":
			r.ConversationTurn = in.int()
		case "unsent_turns":
			r.UnsentTurns = in.int()
		case "status":
			r.Status = Status(in.string())
		case "error_code":
			r.ErrorCode = ErrorCode(in.string())
		case "error":
			r.Error = in.string()
		case "http_status":
			r.HTTPStatus = in.int()
		case "abandoned":
			r.Abandoned = in.bool()
		case "server_idle_ms":
			r.ServerIdleMS = in.floatOrNull()
		case "input_tokens":
			r.InputTokens = in.intOrNull()
		case "cached_tokens":
			r.CachedTokens = in.intOrNull()
		case "prompt_cut":
			r.PromptCut = in.bool()
		case "output_tokens":
			r.OutputTokens = in.intOrNull()
		case "first_delivery_tokens":
			r.FirstDeliveryTokens = in.int()
		case "last_delivery_tokens":
			r.LastDeliveryTokens = in.int()
		case "first_delivery_bytes":
			r.FirstDeliveryBytes = in.int()
		case "text_bytes":
			r.TextBytes = in.int()
		case "max_tokens":
			r.MaxTokens = in.int()
		case "finish_reason":
			r.FinishReason = in.string()
		case "questions":
			r.Questions = in.intOrNull()
		case "rows":
			r.Rows = in.intOrNull()
		case "inputs":
			r.Inputs = in.intOrNull()
		case "reasoning":
			r.Reasoning = in.string()
		case "reasoning_tokens":
			r.ReasoningTokens = in.int()
		case "draft_tokens":
			r.DraftTokens = in.int()
		case "prompt_repeated":
			r.PromptRepeated = in.bool()
		case "answered_as":
			r.AnsweredAs = in.string()
		case "numbers":
			in.object(func(name []byte) { r.SetNumber(string(name), in.float()) })
		case "texts":
			in.object(func(name []byte) { r.SetText(string(name), in.string()) })
		case "launch_ms":
			r.LaunchMS = in.floatOrNull()
		case "ready_ms":
			r.ReadyMS = in.floatOrNull()
		case "scheduled_ms":
			r.ScheduledMS = in.floatOrNull()
		case "request_sent_ms":
			r.SentMS = in.float()
		case "first_token_ms":
			r.FirstTokenMS = in.floatOrNull()
		case "first_content_ms":
			r.FirstContentMS = in.floatOrNull()
		case "first_visible_ms":
			r.FirstVisibleMS = in.floatOrNull()
		case "last_content_ms":
			r.LastContentMS = in.floatOrNull()
		case "done_ms":
			r.DoneMS = in.float()
		case "gaps_ms":
			r.GapsMS = in.floats()
		case "gap_unit":
			r.GapUnit = in.string()
		case "server_timings":
			r.Server = cmp.Or(r.Server, new(ServerTimings))
			in.serverTimings(r.Server)
		case "answer":
			r.Answer = in.string()
		case "answer_cut":
			r.AnswerCut = in.bool()
		case "answer_end":
			r.AnswerEnd = in.string()
		case "answer_loops":
			r.AnswerLoops = in.bool()
		case "only_forbids":
			r.OnlyForbids = in.bool()
		case "answer_excerpt":
			r.AnswerExcerpt = in.string()
		case "answer_broken":
			r.AnswerBroken = in.bool()
		case "answer_pass":
			r.AnswerPass = new(in.bool())
		default:
			in.giveUp()
		}
	})
}

func (in *jsonReader) serverTimings(s *ServerTimings) {
	in.object(func(key []byte) {
		switch string(key) {
		case "prompt_n":
			s.PromptTokens = in.int()
		case "prompt_ms":
			s.PromptMS = in.float()
		case "predicted_n":
			s.PredictedTokens = in.int()
		case "predicted_ms":
			s.PredictedMS = in.float()
		default:
			in.giveUp()
		}
	})
}

func (in *jsonReader) event(e *Event) {
	in.object(func(key []byte) {
		switch string(key) {
		case "elapsed_ms":
			e.ElapsedMS = in.float()
		case "kind":
			e.Kind = EventKind(in.string())
		case "group":
			e.Group = in.string()
		case "request_id":
			e.RequestID = in.string()
		case "source":
			e.Source = in.string()
		case "pid":
			e.PID = in.int()
		case "reason":
			e.Reason = in.string()
		case "message":
			e.Message = in.string()
		case "values":
			if e.Values == nil {
				e.Values = map[string]float64{}
			}
			in.object(func(name []byte) { e.Values[string(name)] = in.float() })
		case "labels":
			if e.Labels == nil {
				e.Labels = map[string]string{}
			}
			in.object(func(name []byte) { e.Labels[string(name)] = in.string() })
		default:
			in.giveUp()
		}
	})
}
