package guides

import (
	"os"
	"path/filepath"
	"strings"

	"edgesoak/internal/e2e/rig"
)

// docker stands in for the real one, which make test-containers runs. Its container is only a process.
const docker = `read -r pid label 2>/dev/null <container
case $1 in
ps) if kill -0 "$pid" 2>/dev/null; then echo c0ffee; fi ;;
container) echo '[{"Id": "c0ffee", "Image": "sha256:1dea", "State": {"Pid": '$pid'},
	"Config": {"Labels": {"edgesoak.launch": "'$label'"}}}]' ;;
run)
	while [ "$1" != llama-server ]; do
		case $1 in
		--label=*) echo "$$ ${1##*=}" >container ;;
		-p) port=${2%:*} ;;
		esac
		shift
	done
	exec "$@" --host 127.0.0.1 --port "${port#*:}" ;;
esac`

func theImageIsRecorded(r *reader) {
	manifest, err := os.ReadFile(filepath.Join(r.dir, r.folders["RUN_ID"], "manifest.json"))
	if rig.Must(r, err); !strings.Contains(string(manifest), `"image_id": "sha256:1dea"`) {
		r.Errorf("the manifest names no image:\n%s", manifest)
	}
}
