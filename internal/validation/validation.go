// Package validation collects the errors of a configuration, each with its setting, its value and a remedy.
package validation

import "fmt"

// Errors is the errors so far. The zero value has none.
type Errors []error

// Check adds an error unless valid is true.
func (e *Errors) Check(valid bool, setting string, value any, remedy string) {
	if !valid {
		*e = append(*e, fmt.Errorf("%s is %v; use %s", setting, value, remedy))
	}
}
