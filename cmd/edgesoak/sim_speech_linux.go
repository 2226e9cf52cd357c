package main

import "edgesoak/internal/sim/speech"

func init() { simulators["whisper-server"], simulators["piper"] = speech.Main, speech.Main }
