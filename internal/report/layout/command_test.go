package layout

import (
	"strings"
	"testing"
)

func TestACommandStaysFitToPaste(t *testing.T) {
	d := new(Document)
	d.Add("Ship", Command{"/opt/kiosk/bin/llama-server", "--alias", "'two  <b> ```'", "--metrics", "--cache-ram", "0", "--fit", "off"})
	for format, want := range map[string]string{
		"text": "\n  /opt/kiosk/bin/llama-server --alias 'two  <b> ```' \\\n    --metrics --cache-ram 0 --fit off\n",
		"md":   "\n````sh\n/opt/kiosk/bin/llama-server --alias 'two  <b> ```' --metrics --cache-ram 0 --fit off\n````\n",
		"html": "--alias &#39;two  &lt;b&gt; ```&#39; --metrics --cache-ram 0 --fit off</pre>",
	} {
		var out strings.Builder
		if err := d.Write(&out, format, Screen{Columns: 60}); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s lacks %q: %v\n%s", format, want, err, &out)
		}
	}
}
