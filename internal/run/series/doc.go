// Package series makes several runs that belong together: the repeats of a
// plan, or a search. It writes down each run as it starts, so that it can go
// on after a power cut. A run that was cut off is never continued or made
// again: the board has cooled since, and the cut is part of the result.
package series
