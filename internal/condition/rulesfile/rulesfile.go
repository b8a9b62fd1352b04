// Package rulesfile watches rules_file. It polls the file's contents, which detects every kind of replacement,
// including through symbolic links and on network file systems.
package rulesfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/collector/confmap"
	"go.yaml.in/yaml/v3"
)

const (
	// PollInterval is the interval at which the caller must call Changed.
	PollInterval = 250 * time.Millisecond
	// debounceDelay is how long the contents must stay unchanged, because a partly written rules file is often valid.
	debounceDelay = 500 * time.Millisecond
	maxBytes      = 1 << 20
)

// File is a rules file. It is not safe for concurrent use.
type File struct {
	Path string
	// current is the snapshot that Decode uses. latest is the most recent one, first read at latestSince.
	current, latest snapshot
	latestSince     time.Time
}

// snapshot is the result of reading the file once: its text or an error message.
type snapshot struct {
	text, errorMessage string
}

// Open reads the file for the first time. Decode returns any read error.
func Open(path string) *File {
	f := &File{Path: path}
	f.current = f.readSnapshot()
	return f
}

func (f *File) readSnapshot() snapshot {
	file, err := os.Open(f.Path)
	if err != nil {
		return snapshot{errorMessage: err.Error()}
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	switch {
	case err != nil:
		return snapshot{errorMessage: err.Error()}
	case len(text) > maxBytes:
		return snapshot{errorMessage: "the file is larger than the limit of 1 MiB"}
	default:
		return snapshot{text: string(text)}
	}
}

// Changed reports whether the contents have changed and then stayed the same for debounceDelay.
func (f *File) Changed() bool {
	contents := f.readSnapshot()
	if contents != f.latest {
		f.latest = contents
		f.latestSince = time.Now()
	}
	if contents == f.current || time.Since(f.latestSince) < debounceDelay {
		return false
	}
	f.current = contents
	return true
}

// Decode parses the contents as of Open or the last change.
func (f *File) Decode() (*confmap.Conf, error) {
	if f.current.errorMessage != "" {
		return nil, errors.New(f.current.errorMessage)
	}
	return Decode(f.current.text)
}

// Text returns the contents that Decode parses.
func (f *File) Text() string { return f.current.text }

// Decode parses the text of a rules file.
func Decode(text string) (*confmap.Conf, error) {
	if err := checkSingleDocument(text); err != nil {
		return nil, err
	}
	retrieved, err := confmap.NewRetrievedFromYAML([]byte(text))
	if err != nil {
		return nil, err
	}
	conf, err := retrieved.AsConf()
	if err != nil {
		return nil, fmt.Errorf(`the file must be YAML with a top-level "rules" key: %w`, err)
	}
	return conf, nil
}

// checkSingleDocument rejects content after the first YAML document, which confmap would ignore.
func checkSingleDocument(text string) error {
	const remedy = `remove the "---" and list all rules under one "rules:"`
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil {
		return nil //nolint:nilerr // confmap reports the errors of the first document.
	}
	for {
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the text after the first YAML document is invalid (%w); %s", err, remedy)
		case document.Content[0].ShortTag() != "!!null":
			return fmt.Errorf("line %d starts another YAML document; %s", document.Line, remedy)
		}
	}
}
