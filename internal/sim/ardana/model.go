package ardana

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"edgesoak/internal/format/systemone"
	"edgesoak/internal/sim/tinymodel"
)

type model struct {
	name, profile string
	isolated      bool
}

var pulled = []model{
	{name: "decider:2b", profile: "decider-2b-simulated", isolated: true},
	{name: "qwen3.5:0.8b", profile: "qwen3.5:0.8b"},
}

// catalogued is known and not pulled.
const (
	catalogued            = "decider:4b"
	cataloguedBytes int64 = 2_708_804_640
)

func find(name string) (model, error) {
	if at := slices.IndexFunc(pulled, func(m model) bool { return m.name == name }); at >= 0 {
		return pulled[at], nil
	}
	return model{}, fmt.Errorf("unknown model %q", name)
}

func show(name string) error {
	if name == catalogued {
		return printIndented(map[string]any{"name": name, "source": "simulated", "size": cataloguedBytes, "release_date": nil, "pulled": false})
	}
	m, err := find(name)
	if err != nil {
		return err
	}
	home, err := filepath.Abs(cmp.Or(os.Getenv("ARDANA_HOME"), ".ardana-sim"))
	if err != nil {
		return err
	}
	weights, tokenizer := filepath.Join(home, "simulated-F32.gguf"), filepath.Join(home, "simulated-tokenizer.json")
	err = errors.Join(os.MkdirAll(home, 0o755), makeOnce(weights, tinymodel.Write),
		makeOnce(tokenizer, func(path string) error { return os.WriteFile(path, []byte("{}\n"), 0o644) }))
	if err != nil {
		return err
	}
	return printIndented(map[string]any{
		"name": m.name, "source": "simulated", "weights": weights, "tokenizer": tokenizer, "runtime": "llama.cpp", "pulled_at": "2026-01-03",
		"profile": map[string]any{
			"name": m.profile, "layout": map[string]string{"kind": "plain"}, "temperature": 1, "temperature_by_type": struct{}{},
			"isolated_levels": m.isolated, "release_date": nil,
		},
	})
}

// makeOnce lets a file appear whole, since two simulators may share a home.
func makeOnce(path string, write func(path string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	partial := path + "." + strconv.Itoa(os.Getpid())
	if err := write(partial); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

type response struct {
	Model   string                    `json:"model"`
	Answers map[string]map[string]any `json:"answers"`
	Usage   struct {
		InputTokens  int `json:"input_tokens"`
		OutputTokens int `json:"output_tokens"`
	} `json:"usage"`
}

// tokens takes four bytes for a token.
func tokens(request *systemone.Request) int { return len(request.State)/4 + 1 }

// Answer is the reply of a model of that name, for another simulator of the same API.
func Answer(name string, request *systemone.Request) any { return model{profile: name}.answer(request) }

// answer gives probabilities that follow from the request's text alone.
func (m model) answer(request *systemone.Request) response {
	reply := response{Model: m.profile, Answers: map[string]map[string]any{}}
	reply.Usage.InputTokens = tokens(request) + 12*request.Rows(m.isolated)
	for _, question := range request.Questions {
		fit := func(option string) float64 {
			hash := fnv.New32a()
			fmt.Fprint(hash, option, question.ID, string(request.State))
			return float64(hash.Sum32()%997+1) / 998
		}
		answer := map[string]any{"type": question.Type}
		if reply.Answers[question.ID] = answer; question.Type == systemone.Noul {
			answer[systemone.Noul] = round(fit(""), 4)
			continue
		}
		fits := make([]float64, len(question.Options))
		for i, option := range question.Options {
			fits[i] = fit(option)
		}
		describe(answer, question, fits, m.isolated && !question.Joint)
	}
	return reply
}

func describe(answer map[string]any, question systemone.Question, fits []float64, isolated bool) {
	n, top := float64(len(fits)), slices.Index(fits, slices.Max(fits))
	var mass, entropy, score, spread, evenSpread float64
	for _, fit := range fits {
		mass += fit
	}
	probabilities, levelFits, legend := map[string]float64{}, map[string]float64{}, map[string]string{}
	for i, option := range question.Options {
		p := fits[i] / mass
		probabilities[option], levelFits[option] = round(p, 4), round(fits[i], 4)
		entropy, score = entropy-p*math.Log(p), score+float64(i)*p
		spread, evenSpread = spread+p*math.Abs(float64(i-top)), evenSpread+math.Abs(float64(i)-(n-1)/2)/n
	}
	answer["probabilities"], answer["x_p_max"], answer["x_certainty"] = probabilities, round(fits[top]/mass,
		4), round(1-entropy/math.Log(n), 4)
	if question.Type == systemone.Choice {
		answer[systemone.Choice], answer["confidence"] = question.Options[top], round(max((n*fits[top]/mass-1)/(n-1), 0), 4)
		return
	}
	for i, option := range question.Options {
		legend[option] = systemone.Name(question.Levels[i])
	}
	answer[systemone.Score], answer["confidence"], answer["legend"] = round(score, 2), round(max(1-spread/evenSpread, 0), 4), legend
	if isolated {
		answer["x_level_fit"], answer["x_fit_mass"] = levelFits, round(mass, 4)
	}
}

func round(value float64, decimals int) float64 {
	return math.Round(value*math.Pow10(decimals)) / math.Pow10(decimals)
}
