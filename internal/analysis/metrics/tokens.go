package metrics

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// readCounts drops the token counts that cannot be true.
func (r *Request) readCounts(row *trace.Request) {
	r.OutputTokens = orNaN(row.OutputTokens)
	deliveries := len(row.GapsMS) + 1
	// One more may be an end token. A product, or a server that really sends that many pieces, ignores max_tokens.
	tooMany := func(count int) bool {
		return !r.ViaProduct && row.MaxTokens > 0 && count > max(row.MaxTokens, deliveries)+1
	}
	if r.Server != nil && tooMany(r.Server.PredictedTokens) {
		r.Server = nil
	}
	// A proxy may split a token into pieces, and a token may be long, but not both throughout.
	const mostPieces, mostBytes = 2, 12
	tooFew := func(count int) bool {
		return float64(count) < one(known(r.FirstTokenMS)) || deliveries > mostPieces*(count+1) && row.TextBytes > mostBytes*(count+1)
	}
	if row.OutputTokens != nil && (tooMany(max(*row.OutputTokens, row.LastDeliveryTokens)) || tooFew(*row.OutputTokens)) {
		r.FalseCount, r.OutputTokens = true, math.NaN()
	}
}

// readPace works out the longest gap, and the time per token where the record settles it.
func (r *Request) readPace(row *trace.Request) {
	if len(row.GapsMS) == 0 {
		return
	}
	r.MaxGapMS = max(0, summary.Round(slices.Max(row.GapsMS)))
	if r.InOneBurst = cameInOneBurst(row); r.InOneBurst || !known(r.OutputTokens) {
		return
	}
	paced, settled := pacedTokens(row)
	if r.PaceOpen = !settled; settled && paced > 0 {
		r.PacedTokens = float64(paced)
		r.TPOTMS = summary.Round(Between(r.FirstTokenMS, orNaN(row.LastContentMS)) / r.PacedTokens)
	}
}

// cameInOneBurst finds a front that waits for the whole answer, and then sends it piece by piece as fast as it can.
// A tiny model can be as quick as that, so the server's own timer has the last word.
func cameInOneBurst(row *trace.Request) bool {
	const quickestGapMS, shareOfWait = 1, 0.1
	firstMS := orNaN(row.FirstTokenMS)
	streamMS := orNaN(row.LastContentMS) - firstMS
	if row.Server != nil && streamMS >= row.Server.PredictedMS/2 {
		return false
	}
	return streamMS < quickestGapMS*float64(len(row.GapsMS)) && streamMS < shareOfWait*(firstMS-row.SentMS)
}

// paceTolerance is how far a time per token may be off for not knowing what the first delivery held.
const paceTolerance = 0.1

// pacedTokens returns how many tokens came after the first delivery. Without
// the server's running count that has to be worked out, and may stay open.
func pacedTokens(row *trace.Request) (paced int, settled bool) {
	tokens, deliveries := *row.OutputTokens, len(row.GapsMS)+1
	// Reasoning that was not sent was over before the first delivery. A count that is too low to hold it has left it out already.
	unsent := 0
	if row.Reasoning == "" && cmp.Or(row.LastDeliveryTokens, tokens)-row.ReasoningTokens >= deliveries {
		unsent = row.ReasoningTokens
	}
	if first := max(1, row.FirstDeliveryTokens); row.FirstDeliveryTokens > 0 || row.LastDeliveryTokens > 0 && row.TextBytes == 0 {
		if first <= unsent { // so it is no running count, which would hold them
			first += unsent
		}
		return cmp.Or(row.LastDeliveryTokens, tokens) - first, true
	}
	tokens -= unsent
	// Deliveries that arrived together with the first are part of it.
	opening := 1
	for opening < len(row.GapsMS) && row.GapsMS[opening-1] == 0 {
		opening++
	}
	// An end token is counted but never sent. It shows as one token too many for an even split.
	if !stoppedAtLimit(row) && (tokens == deliveries+1 || row.TextBytes > 0 && tokens > deliveries && tokens%deliveries == 1) {
		tokens--
	}
	if float64(tokens-opening) <= (1+paceTolerance)*float64(deliveries-opening) {
		return tokens - opening, true
	}

	// The count may hold reasoning that was sent only as a summary, or not at all. That shows as too little text for the tokens.
	const leastBytesPerToken = 2.5
	if row.Reasoning != "" && row.ReasoningTokens > 0 || row.TextBytes > 0 && float64(row.TextBytes) < leastBytesPerToken*float64(tokens) {
		return 0, false
	}

	// Several tokens come at a time. The first delivery's share of the text says roughly how many it held.
	share := float64(row.FirstDeliveryBytes) / float64(row.TextBytes) // NaN if the record does not say
	byText := math.Round(share * float64(tokens))
	each := (tokens + deliveries - 1) / deliveries
	even := (tokens+each-1)/each == deliveries && (known(share) || deliveries > 2)
	switch inFirst := float64(each * opening); {
	case even && !(byText > 2*inFirst || byText < inFirst/2):
		return tokens - each*opening, true
	case share <= paceTolerance:
		return tokens - max(opening, int(byText)), true
	}
	return 0, false
}

func stoppedAtLimit(row *trace.Request) bool {
	return row.FinishReason == "length" || row.FinishReason == "limit"
}

// readLength says why the reply ended.
func (r *Request) readLength(row *trace.Request) {
	if !r.Succeeded() {
		return
	}
	// A server gives one reason for both limits; only the count tells them apart.
	if stoppedAtLimit(row) {
		r.CutByContext = r.OutputTokens < float64(row.MaxTokens) || !known(r.OutputTokens) && farBelowMaxTokens(row)
		r.CutByMaxTokens = !r.CutByContext
	}
	r.FullLength = r.CutByMaxTokens || r.OutputTokens >= float64(row.MaxTokens) || len(row.GapsMS)+1 >= row.MaxTokens
}

// farBelowMaxTokens judges a reply with no count by its pieces and its text, if that is all there.
func farBelowMaxTokens(row *trace.Request) bool {
	whole := row.Answer != "" && !row.AnswerCut && row.Reasoning == "" && len(row.ToolCalls) == 0
	return whole && len(row.GapsMS)+1 < row.MaxTokens/2 && len(row.Answer) < 2*row.MaxTokens
}

// streamedOverTime is false for a reply that arrived all at once, and so shows nothing of the pace.
func streamedOverTime(r *Request) bool {
	return r.SentMS+r.LatencyMS-r.FirstTokenMS > 0.001 && !r.InOneBurst
}
