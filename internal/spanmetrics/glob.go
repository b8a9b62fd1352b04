package spanmetrics

import (
	"strings"

	"github.com/gobwas/glob"
)

// keyGlob is a pattern in which * matches within one dot-separated segment of an attribute's key, and ** across segments.
type keyGlob struct {
	// literalPrefix rejects most keys much faster than pattern does.
	literalPrefix string
	pattern       glob.Glob
}

func compileGlob(text string) (keyGlob, error) {
	const specialCharacters = `*?[{\`
	pattern, err := glob.Compile(text, '.')
	if index := strings.IndexAny(text, specialCharacters); index >= 0 {
		text = text[:index]
	}
	return keyGlob{literalPrefix: text, pattern: pattern}, err
}

func (g keyGlob) Match(key string) bool {
	return strings.HasPrefix(key, g.literalPrefix) && g.pattern.Match(key)
}
