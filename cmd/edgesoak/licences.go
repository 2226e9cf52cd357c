package main

import (
	_ "embed"
	"fmt"

	"github.com/spf13/cobra"
)

// licences is written by "make licences". The binary is often copied alone, so it carries the notices itself.
//
//go:embed licences.txt
var licences string

func init() { verbs = append(verbs, licencesVerb) }

func licencesVerb(*globals) *cobra.Command {
	return &cobra.Command{
		Use:     "licences",
		Aliases: []string{"licenses"},
		Short:   "Print the licence notices of the libraries in this program",
		Args:    takes(0, 0, "no arguments"),
		Run:     func(*cobra.Command, []string) { fmt.Print(licences) },
	}
}
