package metrics

import (
	stdcmp "cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/trace"
)

// randomRequests fills every number by reflection, so that a new field that the store lacks shows.
func randomRequests(n int, number func(*rand.Rand) float64) (requests []*Request) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		r := NewRequest("r" + strconv.Itoa(i))
		r.Group, r.PromptID, r.Abandoned = strconv.Itoa(i%3), strconv.Itoa(random.IntN(20)), i%7 == 0
		if i%2 == 0 {
			r.Server = &trace.ServerTimings{PromptTokens: i, PromptMS: number(random), PredictedTokens: -i, PredictedMS: number(random)}
		}
		if i%100 == 0 {
			r.Spans = []Span{{"search", float64(i)}}
		}
		for _, field := range reflect.ValueOf(r).Elem().Fields() {
			if field.CanFloat() {
				field.SetFloat(number(random))
			} else if field.CanInt() {
				field.SetInt(int64(random.Uint64()) >> random.IntN(64))
			}
		}
		for i := range r.numbers {
			r.numbers[i] = number(random)
		}
		requests = append(requests, r)
	}
	return requests
}

func expectList(t *testing.T, got List, want []*Request) {
	t.Helper()
	if got.Len() != len(want) {
		t.Fatalf("got %d requests, want %d", got.Len(), len(want))
	}
	sameBits := cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) || !known(a) && !known(b) })
	for i, r := range got.All() {
		if diff := cmp.Diff(want[i], r, sameBits, cmp.Comparer(func(a, b *Kind) bool { return a == b }),
			cmp.AllowUnexported(Request{})); diff != "" {
			t.Fatalf("request %d:\n%s", i, diff)
		}
	}
}

func TestAListGivesEveryNumberBackExactly(t *testing.T) {
	pick := func(values ...float64) func(*rand.Rand) float64 {
		return func(random *rand.Rand) float64 { return values[random.IntN(len(values))] }
	}
	for name, number := range map[string]func(*rand.Rand) float64{
		"none known":    pick(math.NaN()),
		"counts":        pick(0, 1, 64, -3, math.NaN()),
		"microseconds":  func(random *rand.Rand) float64 { return float64(random.Int64N(864e9)) / 1000 },
		"six decimals":  pick(0.000001, 51.234567, math.NaN()),
		"every digit":   (*rand.Rand).NormFloat64,
		"negative zero": pick(0, math.Copysign(0, -1)),
		"extremes":      pick(math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.SmallestNonzeroFloat64, 1<<53, math.NaN()),
	} {
		t.Run(name, func(t *testing.T) {
			requests := randomRequests(blockRows+3, number)
			expectList(t, ListOf(requests...), requests)
		})
	}
}

func TestAListIsCutUpLikeASlice(t *testing.T) {
	requests := randomRequests(blockRows+50, func(random *rand.Rand) float64 { return float64(random.IntN(50)) })
	list := ListOf(requests...).SortedBy(func(r *Request) float64 { return r.SentMS })
	slices.SortStableFunc(requests, func(a, b *Request) int { return stdcmp.Compare(a.SentMS, b.SentMS) })
	only := func(chosen func(*Request) bool) []*Request {
		return slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return !chosen(r) })
	}
	for _, chosen := range []func(*Request) bool{
		func(r *Request) bool { return r.SentMS > 45 }, func(r *Request) bool { return r.Abandoned }, func(*Request) bool { return false },
	} {
		expectList(t, list.Filter(chosen), only(chosen))
	}
	expectList(t, GroupBy(list, func(r *Request) string { return r.Group })["1"], only(func(r *Request) bool { return r.Group == "1" }))
	if first := list.At(0); first.ID != "r"+strconv.Itoa(list.Added(0)) {
		t.Errorf("%s was not added as number %d", first.ID, list.Added(0))
	}

	later := func(r *Request) { r.DoneMS++ }
	amended := list.Slice(5, 9).Amended(later).Amended(later)
	expectList(t, list.Slice(5, 9), requests[5:9])
	for _, r := range requests {
		r.DoneMS += 2
	}
	expectList(t, amended, requests[5:9])
}
