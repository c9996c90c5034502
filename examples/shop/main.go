// Command shop serves the tools of the example agents, and logs every refund.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/tarry-run/tarry/internal/shop"
)

func main() {
	addr := flag.String("addr", shop.Addr, "where to listen")
	flag.Parse()

	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("The shop is open on http://%s, with orders 17, 18 and 19.", listener.Addr())
	s := &shop.Shop{OnRefund: func(r shop.Refund) { log.Printf("Paid refund %s: $%v for order %s.", r.ID, r.Amount, r.Order) }}
	server := &http.Server{Handler: s.Handler(), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
