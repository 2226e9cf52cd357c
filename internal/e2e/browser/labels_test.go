//go:build browser

package browser

import (
	"testing"

	"edgesoak/internal/report/reporttest"
)

func TestTheLabelsOfASweepDoNotCoverEachOther(t *testing.T) {
	b := newTab(t)
	b.open(saved(t, reporttest.Capacity().Write(t)), 1200, "light")
	evaluate[bool](b, `(() => {
		const chart = charts.find((chart) => chart.ctx.canvas.ariaLabel.startsWith("Latency against load"));
		window.labels = {};
		chart.ctx.fillText = (text, x, y) => {
			const size = chart.ctx.measureText(text);
			labels[text] = { Left: x - size.actualBoundingBoxLeft, Right: x + size.actualBoundingBoxRight,
				Top: y - size.actualBoundingBoxAscent, Bottom: y + size.actualBoundingBoxDescent };
		};
		chart.redraw();
		return true;
	})()`)
	labels := evaluate[map[string]*struct{ Left, Right, Top, Bottom float64 }](b, "labels")
	passed, queue := labels["highest that passed"], labels["queue grows"]
	if passed == nil || queue == nil {
		t.Fatalf("the chart has the labels %v", labels)
	}
	if passed.Right < queue.Left {
		t.Fatalf("%+v and %+v are too far apart to test anything", *passed, *queue)
	}
	if passed.Top < queue.Bottom && queue.Top < passed.Bottom {
		t.Errorf("%+v covers %+v", *passed, *queue)
	}
}
