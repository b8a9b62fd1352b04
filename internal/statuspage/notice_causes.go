package statuspage

import (
	"regexp"
)

// withCause returns n with err as its Error. Cause is the explanation of the first matching pattern, or else
// quotes err.
func (n Notice) withCause(err error, patterns []errorPattern) Notice {
	if err == nil {
		return n
	}
	n.Error = truncateText(err.Error(), maxErrorRunes)
	for _, candidate := range patterns {
		if match := candidate.pattern.FindStringSubmatchIndex(n.Error); match != nil {
			n.Cause = string(candidate.pattern.ExpandString(nil, candidate.explanation, n.Error, match))
			return n
		}
	}
	n.Cause = "The error is: " + n.Error + "."
	return n
}

// errorPattern maps the text of a library's error to an explanation, in which $1 and $2 are the pattern's
// submatches. It matches text because most errors have lost their type when they reach the page.
type errorPattern struct {
	pattern     *regexp.Regexp
	explanation string
}

func newErrorPattern(pattern, explanation string) errorPattern {
	return errorPattern{regexp.MustCompile(pattern), explanation}
}

var networkCauses = []errorPattern{
	newErrorPattern(`dial tcp (\S+): connect: connection refused`, "Nothing is listening at $1."),
	newErrorPattern(`no such host|produced zero addresses`, "The server’s name does not resolve."),
	newErrorPattern(`x509:|tls:`, "The TLS handshake fails: check the tls settings at both ends."),
	newErrorPattern(`(?i)deadline ?exceeded|i/o timeout|Client\.Timeout`, "The server does not respond in time."),
	newErrorPattern(`code = (Unauthenticated|PermissionDenied)`, "The backend does not accept the credentials."),
	newErrorPattern(`(?i)larger than max|Status Code 413`, "The backend rejects the request as too large."),
	newErrorPattern(`code = ResourceExhausted`, "The backend is throttling requests."),
	newErrorPattern(`sending queue is full`, "Its sending_queue is full."),
}

// ruleErrorPrefix matches the start of confmap's error for a setting within one rule.
const ruleErrorPrefix = `'(rules\[\d+\])' decoding failed .*\s+`

var rulesFileCauses = []errorPattern{
	newErrorPattern(`(?s)yaml: .*line (\d+): mapping key (".*?") already defined`, "Line $1 repeats the key $2."),
	newErrorPattern(`yaml: line (\d+):`, "It is not valid YAML: check the indentation, quotes and brackets at line $1 or below."),
	newErrorPattern(`not valid YAML`, "It is not valid YAML: check the indentation, quotes and brackets."),
	newErrorPattern(`must be YAML with a top-level`, "It has no “rules:” at its top level."),
	newErrorPattern(`no such file`, "The file is missing."),
	newErrorPattern(ruleErrorPrefix+`'([a-z_.]+)' has invalid keys: (.*)`, "$1.$2 has a setting that does not exist: $3."),
	newErrorPattern(ruleErrorPrefix+`'(\S+)' expected type '(?:float|int)`, "$1.$2 must be a number."),
	newErrorPattern(ruleErrorPrefix+`'(\S+)' (?:expected|source data must be)`, "$1.$2 has the wrong type."),
	newErrorPattern(`'struct .*' has invalid keys: (.*)`, "Only “rules:” and “budget:” belong at its top level, and it has: $1."),
	newErrorPattern(`(?s)'budget'.*has invalid keys: (.*)`, "The budget has a setting that does not exist: $1."),
	newErrorPattern(`has invalid keys: (.*)`, "A rule has a setting that does not exist: $1."),
	newErrorPattern(`'rules\S*' (?:expected|source data must be)`, "“rules:” must be a list of rules, each starting with “- name:”."),
	newErrorPattern("(rules\\[\\d+\\] .*`.*`).*invalid syntax",
		"$1 is not valid OTTL: check its operators, quotes and brackets."),
	// All other errors are this component's, and already name the setting and the remedy.
	newErrorPattern(`(?s)^rules_file .*?: (.*)`, "$1."),
}
