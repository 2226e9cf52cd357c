package workload

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// madeUpPrompts is an endless set for a group with input_tokens.
func madeUpPrompts(_ *Inputs, group manifest.Group) *promptSet {
	if group.InputTokens == 0 {
		return nil
	}
	return &promptSet{prompts: make([]Prompt, 1), open: func(_ *Kind, _ int, n int64) (string, script, error) {
		if group.Cache == manifest.CacheHit {
			n = 0
		}
		return fmt.Sprintf("made-%d-%d", group.InputTokens, n+1), &madeUp{n: n}, nil
	}}
}

// madeUp is the n-th made-up prompt of a group.
type madeUp struct {
	*chat
	n    int64
	size int // in bytes; 0 for what calibration found
}

func (m *madeUp) request(s *Source, call *inference.Call) (int, error) {
	if sizes := s.traffic.lengths[s.group.Name]; m.size == 0 {
		if len(sizes) == 0 {
			return 0, errors.New("the length of its prompts was not calibrated")
		}
		m.size = sizes[min(m.n, int64(len(sizes)-1))]
	}
	// Groups differ too, so that none finds its prompts cached by the one before.
	stream := uint64(0)
	for _, c := range []byte(s.group.Name) {
		stream = stream*31 + uint64(c)
	}
	m.chat = plainChat(madeUpText(uint64(s.traffic.seed), stream, uint64(m.n), m.size))
	return m.chat.request(s, call)
}

// Probe sends a request that enters no figure.
type Probe func(Request) (trace.Request, error)

// Calibrate finds how much text makes a group's input_tokens by the server's
// own count: from its tokenizer, or else from the replies to a few probes.
func (t *Traffic) Calibrate(group manifest.Group, count Tokenizer, probe Probe) error {
	if group.InputTokens == 0 {
		return nil
	}
	s, target := t.Source(group), group.InputTokens
	request := func(n int64, size int) Request { return s.request(&madeUp{n: n, size: size}, "calibration", n) }
	if _, ok := count(request(0, shortestText).Call); !ok {
		// No probe may leave a measured prompt in the cache.
		n := int64(math.MaxInt32)
		size, err := fit(target, 0, target/200, 8, func(size int) (int, error) {
			n++
			return countByProbe(request(n, size), probe)
		})
		t.lengths[group.Name] = []int{size}
		return err
	}
	// The opening words move the count by a token or two, which matters only in a short prompt.
	prompts, size := 1, 0
	if target < 400 {
		if prompts = 256; group.Requests > 0 {
			prompts = min(prompts, group.Requests)
		}
	}
	for n := range int64(prompts) {
		var err error
		size, err = fit(target, size, target/1000, 40, func(size int) (int, error) {
			if tokens, ok := count(request(n, size).Call); ok {
				return tokens, nil
			}
			return 0, errors.New("the server stopped counting tokens")
		})
		if err != nil {
			return err
		}
		t.lengths[group.Name] = append(t.lengths[group.Name], size)
	}
	return nil
}

func countByProbe(request Request, probe Probe) (int, error) {
	request.Call.MaxTokens = min(request.Call.MaxTokens, 2)
	row, err := probe(request)
	switch {
	case row.InputTokens != nil && *row.InputTokens > 0:
		return *row.InputTokens, nil
	case err != nil:
		return 0, fmt.Errorf("a probe of %d bytes failed: %w", request.Bytes, err)
	}
	return 0,
		errors.New("the server has no tokenizer route and its replies do not count input tokens, so no length can be made; use a prompt file")
}

// fit returns the size of text whose count is nearest to target. It stops within
// slack tokens of it, or after so many tries. Without a guess it starts small,
// so that a probe does not overshoot the context.
func fit(target, guess, slack, tries int, count func(size int) (int, error)) (int, error) {
	type point struct{ size, tokens int }
	var first, best, below, above point
	size, bytesPerToken := max(guess, shortestText), 1.0
	for try := range tries {
		tokens, err := count(size)
		if err != nil {
			return 0, err
		}
		now := point{size, tokens}
		if try == 0 {
			first = now
		}
		if try == 0 || abs(tokens-target) < abs(best.tokens-target) {
			best = now
		}
		if tokens < target {
			below = now
		} else {
			above = now
		}
		if abs(tokens-target) <= slack || above.size > 0 && above.size-max(below.size, shortestText-1) <= 1 {
			break
		}
		if guess > 0 {
			bytesPerToken = max(float64(size)/float64(tokens), 1)
		} else if tokens > first.tokens {
			bytesPerToken = min(float64(size-first.size)/float64(tokens-first.tokens), 16)
		}
		step := int(math.Round(float64(target-tokens) * bytesPerToken))
		if try == 0 && guess == 0 {
			step = min(step, 1000) // enough to learn the rate, at little cost
		}
		size = max(size+step, below.size+1, shortestText)
		if above.size > 0 {
			size = min(size, above.size-1)
		}
	}
	switch {
	case float64(abs(best.tokens-target)) <= max(manifest.LengthTolerance*float64(target), 1):
		return best.size, nil
	case below.size == 0:
		return 0, fmt.Errorf("the shortest prompt already has %d tokens with the model's chat template; ask for at least that", best.tokens)
	case above.size == 0:
		return 0, fmt.Errorf("the server never counted more than %d tokens, so it seems to cut prompts to fit its context; "+
			"raise that, or ask for less", best.tokens)
	}
	return 0, fmt.Errorf("the server's count does not follow the length of the text: the nearest was %d tokens", best.tokens)
}

func abs(n int) int { return max(n, -n) }

const (
	madeUpQuestion = "Tell me more."
	// shortestText is the two opening words and the question.
	shortestText = len("Apple river. " + madeUpQuestion)
)

var (
	// openers all have five letters, so that they weigh the same in any tokenizer that counts bytes.
	openers = strings.Fields(`apple river stone cloud bread table house light water grass chair plant horse field beach train music paper
		glass green black white brown night storm earth ocean metal steel wheel truck plane radio phone clock watch board brick floor tower
		hotel store track trail north south sugar honey lemon fruit grain wheat sheep tiger eagle whale snake mouse queen robot piano dance
		dream smile voice story novel color frame image model power motor cable chain knife plate sound space world coast valve frost flame
		daily early fresh quiet quick sharp solid sweet urban royal major local heavy happy great giant final extra empty clean brief basic`)
	subjects = strings.Split("The driver,A young doctor,Our neighbor,The night guard,An old farmer,The new manager,A tired student,The cook,"+
		"My sister,The engineer,A quiet visitor,The pilot,Their teacher,The last customer,A local artist,The captain", ",")
	verbs = strings.Fields("checked found cleaned moved opened painted counted carried repaired " +
		"ordered watched measured sold covered tested returned")
	objects = strings.Split("the small pump,a box of tools,the front door,two heavy bags,the "+
		"water tank,an empty bottle,the broken lamp,a long ladder,"+
		"the spare keys,three wooden chairs,the old radio,a map of the town,the blue boat,some fresh bread,the garden gate,a pile of letters",
		",")
	endings = strings.Split("before the rain began,early in the morning,without any help,near "+
		"the station,after a short break,for the second time,"+
		"while the others slept,at the end of the day,behind the school,with great care,on the way home,as the sun went down", ",")
	// fillers has a word of each length, to end a text on its exact size.
	fillers = []string{"", "I", "so", "now", "then", "again", "slowly", "quietly", "together", "carefully", "afterwards"}
)

// madeUpText returns about size bytes of plain sentences. All texts of one seed
// and size have the same sentences, so any tokenizer counts them alike. n picks
// their order and the opening words, so no two share a prefix.
func madeUpText(seed, stream, n uint64, size int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(words []string) string { return words[random.IntN(len(words))] }
	var sentences []string
	for left := size - shortestText; left > 2; {
		sentence := pick(subjects) + " " + pick(verbs) + " " + pick(objects) + " " + pick(endings)
		if room := left - len(". "); len(sentence) > room {
			end := strings.LastIndexByte(" "+sentence[:room-1], ' ')
			sentence = sentence[:end] + fillers[min(room-end, len(fillers)-1)]
		}
		sentences, left = append(sentences, sentence+". "), left-len(sentence)-len(". ")
	}
	rand.New(rand.NewPCG(seed+stream, n)).Shuffle(len(sentences), func(i, j int) { sentences[i], sentences[j] = sentences[j], sentences[i] })

	count := uint64(len(openers))
	start := rand.New(rand.NewPCG(seed, stream)).Uint64N(count*count) + n
	first, second := openers[start%count], openers[(start/count+start)%count]
	return strings.ToUpper(first[:1]) + first[1:] + " " + second + ". " + strings.Join(sentences, "") + madeUpQuestion
}
