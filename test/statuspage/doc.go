// Package statuspage tests the status page in a real browser. It is in this module
// so that the processor's own does not depend on chromedp.
package statuspage
