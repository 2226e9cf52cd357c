package derived

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

const (
	scoresFile     = "score.json"
	maxScoresBytes = 64 << 20
)

// Scores is what a trusted model made of a run's answers.
type Scores struct {
	RunID string `json:"run_id"`
	// Engine is the trusted model and its server.
	Engine trace.Engine `json:"engine"`
	// Answers has the ids of the requests as its keys.
	Answers map[string]Score `json:"answers"`
}

// Score is the surprise of one answer, summed over its tokens.
type Score struct {
	Tokens      int     `json:"tokens"`
	SurpriseSum float64 `json:"surprise_sum"`
}

// WriteScores adds the scores to the run in runDir, in place of any earlier ones, and returns the file's path.
func WriteScores(runDir string, scores Scores) (string, error) {
	path := filepath.Join(runDir, folder, scoresFile)
	text, err := json.Marshal(scores)
	if err == nil {
		err = MakeFolder(runDir)
	}
	if err != nil {
		return "", err
	}
	return path, fileio.WriteWithSum(path, append(text, '\n'))
}

// MakeFolder makes a run's derived/ folder, unless it is there.
func MakeFolder(runDir string) error {
	return os.MkdirAll(filepath.Join(runDir, folder), fileio.FolderMode(fileio.IsPrivate(runDir)))
}

// ReadScores returns the scores of the run with that id. Most runs have none, and then its Answers are nil.
func ReadScores(runDir, runID string) (Scores, error) {
	var scores Scores
	err := readFile(filepath.Join(runDir, folder, scoresFile), maxScoresBytes, func(file io.Reader) (err error) {
		scores, err = parseScores(file, runID)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Scores{}, fmt.Errorf("%s/%s cannot be used: %w", folder, scoresFile, err)
	}
	return scores, nil
}

func parseScores(text io.Reader, runID string) (scores Scores, err error) {
	if err := json.NewDecoder(text).Decode(&scores); err != nil {
		return Scores{}, err
	}
	if scores.RunID != runID {
		return Scores{}, errors.New("it belongs to another run")
	}
	for id, score := range scores.Answers {
		if score.Tokens < 1 || score.SurpriseSum < 0 {
			return Scores{}, fmt.Errorf("the score of request %q is out of range", id)
		}
	}
	return scores, nil
}
