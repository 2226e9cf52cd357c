package plan

import (
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// treeBuilder makes nodes of the expressions that the TOML library parses. The library's own
// decoder keeps no lines, and takes quadratic time to find a key that is defined twice.
type treeBuilder struct {
	file    place
	starts  []int // the offset of each line
	origins map[*node]origin
	// at is where the last key or value stands.
	at place
}

// origin says how a node came to be, which decides what may be added to it.
type origin int

const (
	asValue  origin = iota // written after "=", and so complete
	asParent               // the a of [a.b]
	asHeader               // [a]
	asDotted               // the a of a.b = 1
	asArray                // [[a]]
)

// buildTree returns a file's top node, or an error and its place.
func buildTree(text string, file place) (*node, place, error) {
	b := treeBuilder{file: file, origins: map[*node]origin{}}
	offset := 0
	for line := range strings.Lines(text) {
		b.starts, offset = append(b.starts, offset), offset+len(line)
	}
	root := &node{file, map[string]*node{}}
	current, depth := root, 0
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		var err error
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table, unstable.ArrayTable:
			current, depth, err = b.header(root, expression)
		case unstable.KeyValue:
			err = b.keyValue(current, expression, depth)
		}
		if err != nil {
			return nil, b.at, err
		}
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		// The highlight is a part of the text, so its capacity tells where it starts.
		b.moveTo(min(cap(parser.Data())-cap(syntax.Highlight), len(text)))
	}
	return root, b.at, parser.Error()
}

func (b *treeBuilder) moveTo(offset int) {
	b.at = b.file
	b.at.line, b.at.offset = sort.SearchInts(b.starts, offset+1), offset
}

var errTooDeep = fmt.Errorf("values are nested more than %d deep", maxNesting)

// walk follows a dotted key to the table that holds its last part, and makes the tables on the way as made says.
func (b *treeBuilder) walk(
	from *node, expression *unstable.Node, made origin, depth int,
) (fields map[string]*node, last string, _ int, _ error) {
	for keys := expression.Key(); keys.Next(); {
		b.moveTo(int(keys.Node().Raw.Offset))
		if depth++; depth > maxNesting {
			return nil, "", 0, errTooDeep
		}
		fields, last = from.value.(map[string]*node), string(keys.Node().Data)
		if keys.IsLast() {
			break
		}
		if fields[last] == nil {
			fields[last] = b.newTable(made)
		}
		switch from = fields[last]; {
		case b.origins[from] == asValue, made == asDotted && b.origins[from] != asDotted:
			return nil, "", 0, fmt.Errorf("key %s is already defined", last)
		case b.origins[from] == asArray:
			items := from.value.([]*node)
			from = items[len(items)-1]
		}
	}
	return fields, last, depth, nil
}

func (b *treeBuilder) newTable(made origin) *node {
	table := &node{b.at, map[string]*node{}}
	b.origins[table] = made
	return table
}

// header returns the table that [a] or [[a]] opens, and its depth.
func (b *treeBuilder) header(root *node, expression *unstable.Node) (*node, int, error) {
	fields, name, depth, err := b.walk(root, expression, asParent, 0)
	if err != nil {
		return nil, 0, err
	}
	table, old := b.newTable(asHeader), fields[name]
	switch isArray := expression.Kind == unstable.ArrayTable; {
	case old == nil && isArray:
		fields[name] = &node{b.at, []*node{table}}
		b.origins[fields[name]] = asArray
	case old == nil:
		fields[name] = table
	case isArray && b.origins[old] == asArray:
		old.value = append(old.value.([]*node), table)
	case !isArray && b.origins[old] == asParent:
		table, b.origins[old] = old, asHeader
	case isArray || b.origins[old] == asArray:
		return nil, 0, fmt.Errorf("%s is written both as [[%[1]s]] and in another way; keep one form", name)
	default:
		return nil, 0, fmt.Errorf("table %s already exists; move these keys into the first table of that name", name)
	}
	return table, depth, nil
}

func (b *treeBuilder) keyValue(table *node, expression *unstable.Node, depth int) error {
	fields, name, depth, err := b.walk(table, expression, asDotted, depth)
	if err != nil {
		return err
	}
	if fields[name] != nil {
		return fmt.Errorf("key %s is already defined", name)
	}
	fields[name], err = b.value(expression.Value(), depth)
	return err
}

func (b *treeBuilder) value(value *unstable.Node, depth int) (*node, error) {
	if depth > maxNesting {
		return nil, errTooDeep
	}
	n := &node{place: b.at}
	switch value.Kind {
	case unstable.String:
		n.value = string(value.Data)
	case unstable.Array:
		items := []*node{}
		for children := value.Children(); children.Next(); {
			if raw := children.Node().Raw; raw.Length > 0 {
				b.moveTo(int(raw.Offset))
			}
			item, err := b.value(children.Node(), depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		n.value = items
	case unstable.InlineTable:
		n.value = map[string]*node{}
		for children := value.Children(); children.Next(); {
			if err := b.keyValue(n, children.Node(), depth); err != nil {
				return nil, err
			}
		}
	default: // a number, a truth value or a date
		var decoded struct{ V any }
		if err := toml.Unmarshal(append([]byte("V="), value.Data...), &decoded); err != nil {
			return nil, err
		}
		n.value = decoded.V
	}
	return n, nil
}
