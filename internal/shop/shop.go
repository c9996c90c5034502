// Package shop is the back end that the example agents' tools call.
package shop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Addr is where the example agents expect the shop.
const Addr = "127.0.0.1:9000"

const maxRequest = 1 << 20

type order struct {
	Order  string  `json:"order"`
	Item   string  `json:"item"`
	Total  float64 `json:"total"`
	Status string  `json:"status"`
}

var orders = []order{
	{"17", "Walnut desk lamp", 120, "delivered"},
	{"18", "Linen apron", 35, "delivered"},
	{"19", "Cast iron pan", 64.5, "shipped"},
}

// Refund is money that has been paid back.
type Refund struct {
	ID     string  `json:"refund_id"`
	Order  string  `json:"order"`
	Amount float64 `json:"amount"`
}

// Shop serves POST /lookup_order and POST /refund. It ignores Idempotency-Key
// on purpose: a refund that is asked for twice is paid twice, and shows.
type Shop struct {
	// OnRefund, if set, is told of each refund.
	OnRefund func(Refund)

	mu      sync.Mutex
	refunds []Refund
}

// Refunds returns every refund that has been paid.
func (s *Shop) Refunds() []Refund {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refunds)
}

// Handler returns the shop's routes.
func (s *Shop) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /lookup_order", onOrder(func(o order, _ float64) (any, error) { return o, nil }))
	mux.Handle("POST /refund", onOrder(s.refund))
	return mux
}

func (s *Shop) refund(o order, amount float64) (any, error) {
	if amount <= 0 || amount > o.Total {
		return nil, fmt.Errorf("the amount must be above 0 and at most %v", o.Total)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	refund := Refund{ID: fmt.Sprintf("re_%d", len(s.refunds)+1), Order: o.Order, Amount: amount}
	s.refunds = append(s.refunds, refund)
	if s.OnRefund != nil {
		s.OnRefund(refund)
	}
	return refund, nil
}

// onOrder serves a tool: its arguments are the body, a 2xx answer is its
// result, and any other is an error that the model reads.
func onOrder(tool func(o order, amount float64) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var args struct {
			Order  string  `json:"order"`
			Amount float64 `json:"amount"`
		}
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&args); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		i := slices.IndexFunc(orders, func(o order) bool { return o.Order == args.Order })
		if i < 0 {
			http.Error(w, fmt.Sprintf("there is no order %q", args.Order), http.StatusNotFound)
			return
		}
		result, err := tool(orders[i], args.Amount)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // fails only if the caller has left
	}
}
