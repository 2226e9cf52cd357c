package board_test

import (
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"edgesoak/board"
)

// A folder of files stands in for a board here. On a real one, pass "".
func ExampleDetect() {
	root, err := os.MkdirTemp("", "board")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(root)
	if err := os.CopyFS(root, fstest.MapFS{
		"sys/firmware/devicetree/base/compatible": {Data: []byte("radxa,rock-5b\x00rockchip,rk3588\x00")},
		"sys/class/thermal/thermal_zone0/type":    {Data: []byte("soc-thermal\n")},
		"sys/class/thermal/thermal_zone0/temp":    {Data: []byte("41600\n")},
	}); err != nil {
		fmt.Println(err)
		return
	}

	b := board.Detect(root)
	fmt.Println(b.Identity().Family)
	for _, zone := range b.Zones() {
		fmt.Println(zone.Name, "is on the SoC:", zone.SoC)
	}
	// Output:
	// rk3588
	// soc-thermal is on the SoC: true
}
