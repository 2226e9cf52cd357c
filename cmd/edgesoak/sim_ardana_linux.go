package main

import "edgesoak/internal/sim/ardana"

func init() { simulators["ardana"] = ardana.Main }
