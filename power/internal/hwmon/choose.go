package hwmon

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/board"
)

// choose returns the rails that the options name.
func choose(o Options) ([]board.Rail, error) {
	all := o.Board.Rails()
	if len(all) == 0 {
		return nil, errors.New("the kernel shows no power monitor on this board; use a meter of your own, or bind the ina2xx driver to its chip")
	}
	rails := slices.DeleteFunc(slices.Clone(all), func(r board.Rail) bool {
		return o.Device != "" && r.Device != o.Device || o.Path != "" && !leadsTo(o.Board.Root(), o.Path, r)
	})
	switch {
	case len(rails) == 0:
		return nil, fmt.Errorf("the kernel has no power monitor at %s; it has %s", cmp.Or(o.Device, o.Path), list(all))
	case len(o.Labels) > 0:
		return named(rails, o.Labels)
	case len(rails) == 1:
		return rails, nil
	}
	if total := board.TotalRails(rails); total != nil {
		return total, nil
	}
	return nil, fmt.Errorf("no rails here are known to add up to the whole module; choose with rails, or with bus and address, from %s",
		list(rails))
}

// leadsTo reports whether path is a rail's folder, a file in it, or its device's folder.
func leadsTo(root, path string, r board.Rail) bool {
	dir, _ := filepath.EvalSymlinks(r.Dir)
	target, err := filepath.EvalSymlinks(filepath.Join(root, path))
	return err == nil && (strings.HasPrefix(dir+"/", target+"/") || filepath.Dir(target) == dir)
}

func named(rails []board.Rail, labels []string) ([]board.Rail, error) {
	var chosen []board.Rail
	for _, label := range labels {
		found := slices.DeleteFunc(slices.Clone(rails), func(r board.Rail) bool { return !strings.EqualFold(r.Label, label) })
		if len(found) == 0 {
			return nil, fmt.Errorf("there is no rail %q, only %s", label, list(rails))
		}
		if len(found) > 1 {
			return nil, fmt.Errorf("several rails are labelled %q; choose with bus and address from %s", label, list(found))
		}
		chosen = append(chosen, found[0])
	}
	for _, outer := range chosen {
		if i := slices.IndexFunc(chosen, outer.Feeds); i >= 0 {
			return nil, fmt.Errorf("%s feeds %s, so their sum would count it twice; take %[2]s out of rails", outer.Label, chosen[i].Label)
		}
	}
	return chosen, nil
}

func list(rails []board.Rail) string {
	var names []string
	for _, r := range rails {
		names = append(names, cmp.Or(r.Label, r.Chip)+" at "+cmp.Or(r.Device, r.Dir))
	}
	return strings.Join(names, ", ")
}
