package main

import "edgesoak/internal/sim/llama"

func init() { simulators["llama-server"] = llama.Main }
