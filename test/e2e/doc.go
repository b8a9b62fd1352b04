// Package e2e contains black-box tests of the processor in a built Collector. They verify docs/guarantees.md,
// docs/cookbook.md and examples/.
//
// The tests skip unless ADAPTIVE_COLLECTOR is the Collector's absolute path, which make sets. Tests with Soak in their
// names run only with -soak (`make soak`). Tests whose names start with TestReceiver use otlp_sampling instead of the
// processor; see usesSamplingReceiver.
package e2e
