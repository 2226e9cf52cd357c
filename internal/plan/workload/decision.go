package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/format/systemone"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// A decision server keeps no cache and takes only its own kind of body, so the
// group's files are its warm-up too.
var decisionKind = Kind{
	Name:       manifest.KindDecision,
	Input:      "decisions",
	CheckModel: checkDecisionModels,
	Example:    `list request files under [workload], as in decisions = ["refund.json"]`,
	own: func(in *Inputs, _ manifest.Group) *promptSet {
		set := &promptSet{open: func(_ *Kind, index int, _ int64) (string, script, error) {
			return in.Decisions[index].ID, in.Decisions[index].script(), nil
		}}
		for _, decision := range in.Decisions {
			set.prompts = append(set.prompts, Prompt{Bytes: int32(len(decision.Body))})
		}
		return set
	},
}

// Decision is one request body for /v1/systemone.
type Decision struct {
	ID   string // the file's name without its ending
	Path string
	Body []byte

	request *systemone.Request
}

func checkDecisionModels(in *Inputs, model, server string) map[string]string {
	problems := map[string]string{}
	for _, d := range in.Decisions {
		if named := d.request.Model; !systemone.MeansDefault(named) && named != model {
			problems[d.Path] = fmt.Sprintf(`the request names the model %q, but %s tests %q; take "model" out of the file, or make them equal`,
				named, server, model)
		}
	}
	return problems
}

// AddDecision reads a request file.
func (in *Inputs) AddDecision(file *usertext.File) *Fault {
	// JSON on the wire is UTF-8 with no mark, so only a file saved otherwise is converted.
	body := []byte(file.Raw)
	if !utf8.Valid(body) || !json.Valid(body) {
		body = []byte(file.Text)
	}
	if line, problem := promptfile.JSONFault(file.Text); problem != "" {
		return &Fault{line, problem}
	}
	id := strings.TrimSuffix(filepath.Base(file.Path), filepath.Ext(file.Path))
	request, fault := systemone.ParseRequest(body)
	switch {
	case fault != nil:
		return &Fault{lineOfQuestion(file.Text, fault.Question()), fmt.Sprintf("this is not a decision request: %v", fault)}
	case len(request.Questions) == 0:
		return &Fault{1, "the request asks no question, so there would be no decision to time"}
	case slices.ContainsFunc(in.Decisions, func(d Decision) bool { return d.ID == id }):
		return &Fault{1, fmt.Sprintf("another decision file is also named %q, and requests are recorded by that name; rename one", id)}
	}
	request.State = nil // a copy of most of the body, which validation does not need
	in.Decisions = append(in.Decisions, Decision{ID: id, Path: file.Path, Body: body, request: request})
	return nil
}

func lineOfQuestion(text, id string) int {
	if id == "" {
		return 1
	}
	quoted, _ := json.Marshal(id) // text always encodes
	from := max(strings.Index(text, `"questions"`), 0)
	return usertext.LineAt(text, from+strings.Index(text[from:], string(quoted)))
}

func (d Decision) script() script {
	return &post{route: "/v1/systemone", body: d.Body, bytes: len(d.Body), questions: new(len(d.request.Questions)), validate: d.validate}
}

// validate holds a reply to the API itself. Ardana's driver asks more of Ardana.
func (d Decision) validate(s *Source, body []byte, row *trace.Request) error {
	row.Answer = strings.ToValidUTF8(string(body), "?")
	response, err := d.request.Validate(body, false)
	if err != nil {
		row.AnswerBroken = errors.Is(err, systemone.ErrNullNumber)
		return err
	}
	if first := s.first("model "+d.request.Model, response.Model); first != response.Model {
		return fmt.Errorf("the model %q answered in place of %q", response.Model, first)
	}
	row.InputTokens = &response.InputTokens
	return nil
}
