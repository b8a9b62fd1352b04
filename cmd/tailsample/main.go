// Command tailsample replays recorded traces through the adaptive_tail_sampling processor, converts the configurations
// of other samplers to it, and restores dropped traces from its archive.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	if err := newRootCommand().ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "tailsample:", err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tailsample",
		Short:         "Tools for the adaptive_tail_sampling processor",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newConvertCommand(), newReplayCommand(), newRestoreCommand())
	return root
}
