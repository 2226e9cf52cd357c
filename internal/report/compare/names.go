package compare

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
)

// facet words one thing in which set-ups may differ, for each of them.
type facet []string

// nameSetups calls each set-up by its site file's name, or else by what differs: "q4_0, KV q8_0".
func nameSetups(setups []*Setup, differences []Difference) {
	const usual = 3
	parts := make([][]string, len(setups))
	// One site's name is enough only for a set-up that shares it with no other.
	own := make([]string, len(setups))
	for i, s := range setups {
		shared := slices.ContainsFunc(setups, func(other *Setup) bool { return other != s && other.siteName() == s.siteName() })
		if name := s.siteName(); !shared {
			own[i] = name
		} else if name != "" {
			parts[i] = []string{name}
		}
	}
	joined := func() (names facet) {
		for i := range setups {
			names = append(names, cmp.Or(own[i], strings.Join(parts[i], ", ")))
		}
		return names
	}
	add := func(f facet) {
		for i, word := range human.ClipApart(f, 40) {
			if word != "" && !slices.Contains(parts[i], word) {
				parts[i] = append(parts[i], word)
			}
		}
	}
	chief, minor := facets(setups, differences)
	// A few chief differences are always named. Any other only if it tells more set-ups apart.
	for i, f := range slices.Concat(chief, minor) {
		both := joined()
		for s := range both {
			both[s] += "\x00" + f[s]
		}
		if i < min(len(chief), usual) || both.distinct() > joined().distinct() {
			add(f)
		}
	}
	names, folders := joined(), folderNames(setups)
	for i, s := range setups {
		s.Name = names[i]
		if s.Name == "" && len(setups) == 1 {
			s.Name = strings.Trim(s.Device+", "+s.Models, ", ")
		} else if s.Name == "" || slices.Index(names, s.Name) != i || slices.Contains(names[i+1:], s.Name) {
			s.Name = strings.TrimPrefix(s.Name+", "+folders[i], ", ")
		}
	}
}

// folderNames calls each set-up by its folder: by the end of the path if that is enough, and else by its first run.
func folderNames(setups []*Setup) facet {
	var ends, paths, runs facet
	for _, s := range setups {
		folder := s.folders()[0]
		ends, paths, runs = append(ends, filepath.Base(folder)), append(paths, folder), append(runs, s.Runs[0].RunID)
	}
	for _, names := range []facet{ends, paths} {
		if names.distinct() == len(setups) {
			return names
		}
	}
	return runs
}

func (f facet) distinct() int { return len(slices.Compact(slices.Sorted(slices.Values(f)))) }

// siteName is the one that all the set-up's runs have, if any.
func (s *Setup) siteName() string {
	name := s.manifest().SiteName
	if slices.ContainsFunc(s.Runs, func(r *Run) bool { return r.manifest.SiteName != "" && r.manifest.SiteName != name }) {
		return ""
	}
	return name
}

// chiefKeys are the settings that people name a set-up by, in order, with how they say them.
var chiefKeys = []struct{ suffix, before, after string }{
	{".power_mode", "", ""}, {".kind", "", ""}, {".backend", "", ""}, {".build", "build ", ""},
	{".cache_type_k", "KV ", ""}, {".cache_type_v", "KV ", ""}, {".threads", "", " threads"}, {".gpu_layers", "", " GPU layers"},
	{".slots", "", " slots"}, {".context_per_slot", "context ", ""}, {".flash_attention", "flash attention ", ""}, {".governor", "", ""},
	{".cpu_max_mhz", "CPU ", " MHz"}, {".gpu_max_mhz", "GPU ", " MHz"},
	{".enclosure", "", ""}, {".cooling", "", ""}, {".ambient_c", "", " °C ambient"},
}

func facets(setups []*Setup, differences []Difference) (chief, minor []facet) {
	each := func(word func(int) string) facet {
		f := make(facet, len(setups))
		for i := range f {
			f[i] = word(i)
		}
		return f
	}
	board := each(func(i int) string {
		m := *setups[i].manifest()
		m.Config.Board.PowerMode = ""
		return report.Device(&m)
	})
	for _, f := range []facet{board, modelNames(setups)} {
		if f.distinct() > 1 {
			chief = append(chief, f)
		}
	}
	for _, key := range chiefKeys {
		for _, d := range differences {
			// What is not known of one set-up is no name for it, and a key that some lack follows from another.
			known := !slices.ContainsFunc(d.Values, func(v *string) bool { return v == nil || *v == "" || *v == "unknown" })
			if known && strings.HasPrefix(d.Key, "config.") && strings.HasSuffix(d.Key, key.suffix) {
				chief = append(chief, each(func(i int) string {
					if *d.Values[i] == "1" {
						return key.before + "1" + strings.TrimSuffix(key.after, "s")
					}
					return key.before + *d.Values[i] + key.after
				}))
			}
		}
	}
	var last []facet
	for _, d := range differences {
		switch f := each(d.word); {
		case strings.HasSuffix(d.Key, ".args") || strings.HasSuffix(d.Key, "sha256") || strings.HasSuffix(d.Key, ".bytes"):
			last = append(last, f)
		default:
			minor = append(minor, f)
		}
	}
	slices.Reverse(last) // a hash says more than a size
	return chief, append(minor, last...)
}

// word gives a set-up's value with the end of its key: "ubatch 256".
func (d Difference) word(setup int) string {
	path := strings.Split(d.Key, ".")
	key, value := strings.ReplaceAll(path[len(path)-1], "_", " "), d.Values[setup]
	switch {
	case strings.HasPrefix(d.Key, "test.criteria.") && value == nil:
		return "fewer limits"
	case strings.HasPrefix(d.Key, "test.criteria."):
		return "limit " + *value
	case value == nil && strings.Contains(d.Key, ".env."): // a variable that is not set is the usual case
		return ""
	case value == nil:
		return "no " + key
	case key == "binary sha256":
		return "binary " + (*value)[:min(len(*value), 7)]
	case key == "command":
		return *value
	case strings.Contains(d.Key, ".env."):
		return path[len(path)-1] + "=" + *value
	case key == "sha256":
		return "file " + (*value)[:min(len(*value), 7)]
	case key == "args":
		return cmp.Or(strings.Join(d.ownFlags(setup), " "), "no extra flag")
	}
	return key + " " + *value
}

// ownFlags returns those of a set-up's flags, each with its value, that not all set-ups have.
func (d Difference) ownFlags(setup int) []string {
	flags := func(args *string) (all []string) {
		for word := range strings.FieldsSeq(*cmp.Or(args, new(""))) {
			if _, err := strconv.ParseFloat(word, 64); len(all) == 0 || word[0] == '-' && err != nil {
				all = append(all, word)
			} else {
				all[len(all)-1] += " " + word
			}
		}
		return all
	}
	return slices.DeleteFunc(flags(d.Values[setup]), func(flag string) bool {
		return !slices.ContainsFunc(d.Values, func(other *string) bool { return !slices.Contains(flags(other), flag) })
	})
}

// modelNames gives the quantizations where nothing else in the models' names differs.
func modelNames(setups []*Setup) facet {
	var whole, quantized, rest facet
	for _, s := range setups {
		name, quantization := strings.ReplaceAll(s.Models, ".gguf", ""), strings.ToLower(quantizations(s))
		whole, quantized = append(whole, name), append(quantized, quantization)
		rest = append(rest, strings.Trim(strings.ReplaceAll(strings.ToLower(name), quantization, ""), " -_."))
	}
	if rest.distinct() == 1 {
		return quantized
	}
	if quantized.distinct() == 1 {
		for i, s := range setups {
			whole[i] = strings.TrimSuffix(whole[i], " "+quantizations(s))
		}
	}
	return whole
}
