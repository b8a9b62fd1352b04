package dispatch

// WouldKeepAttribute holds the decision on each span of a dry run.
const WouldKeepAttribute = wouldKeepAttribute

// ListKeys returns the keys of the span attributes that annotation can add, change or remove.
func (a Annotations) ListKeys() []string {
	keys := []string{ruleAttribute, triggerAttribute, fingerprintAttribute, wouldKeepAttribute, probabilityAttribute}
	for _, attribute := range newCountScaler(a).attributes {
		keys = append(keys, attribute.key)
	}
	return keys
}
