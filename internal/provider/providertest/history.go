package providertest

import (
	"fmt"
	"strings"

	"github.com/tarry-run/tarry/engine/model"
)

const ledger = `<tarry-context key="cart">2 items</tarry-context>`

var (
	look = model.Call{ID: "call_1", Name: "look", Input: `{"id":9007199254740993}`}
	pay  = model.Call{ID: "call_2", Name: "pay", Input: `{"to":"Zoë"}`}
	done = Step{Text: "Done."}
)

func text(s *session) {
	const question, answer = "Is 1 < 2 & \"語\"?\nSay.", "Yes: <b>語</b> 🙂\n\n\"so\"."
	s.add(user(question))
	reply := s.ask(Step{Text: answer})
	s.equal("role", reply.Message.Role, model.Assistant)
	s.equal("parts", reply.Message.Parts, model.TextParts(answer))
	s.equal("stop", reply.Stop, model.Finished)
	s.equal("model", s.last().Model, s.req.Model.Name)
	s.equal("instructions", s.last().System, s.req.System)
	s.equal("tools", s.last().Tools, []string{"look", "pay"})
	s.equal("items", s.last().Items, []Item{Said(model.User, question)})
}

func parallelCalls(s *session) {
	s.add(user("Pay."))
	reply := s.ask(Step{Text: "On it.", Calls: []model.Call{look, pay}})
	s.equal("calls", reply.Message.Calls, []model.Call{look, pay})
	s.equal("stop", reply.Stop, model.Finished)
	s.add(result(look, "found"), result(pay, "paid"))
	s.ask(done)
	s.equal("items", s.last().Items, []Item{
		Said(model.User, "Pay."), Said(model.Assistant, "On it."), Called(look), Called(pay),
		Result(look.ID, "found"), Result(pay.ID, "paid"),
	})
}

func roleOrder(s *session) {
	s.add(user(ledger), user("one"), user("two"), assistant("three"), assistant("four", look),
		result(look, "five"), user(ledger), user("six"))
	s.ask(done)
	s.shown(ledger, "one", "two", "three", "four", Called(look), Result(look.ID, "five"), ledger, "six")
}

func emptyMessages(s *session) {
	s.req.System = ""
	s.add(user(""))
	s.equal("an empty reply", s.ask(Step{}).Message.Text(), "")
	s.add(user(" \n"), assistant(""), user("one"), assistant("\n\n", look), result(look, "two"))
	s.ask(Step{Text: "\n\n", Calls: []model.Call{pay}})
	s.add(result(pay, "three"))
	s.ask(Step{Reasoning: "Nothing to add."})
	s.add(user("four"))
	s.ask(done)
	s.add(model.Message{Role: model.User})
	s.ask(done)
	s.shown("one", Called(look), "two", Called(pay), "three", "four", "Done.")
}

func emptyResults(s *session) {
	third := model.Call{ID: "call_3", Name: "pay", Input: "{}"}
	silent, failed := result(pay, " "), result(third, "no funds")
	silent.IsError, failed.IsError = true, true
	s.add(user("Pay."), assistant("", look, pay, third), result(look, ""), silent, failed)
	s.ask(done)
	s.shown(Called(third), Result(look.ID, ""), Result(pay.ID, ""), Result(third.ID, ""), "no funds")
}

func files(s *session) {
	png := model.Part{Type: model.Image, MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n\xff")}
	pdf := model.Part{Type: model.Document, MediaType: "application/pdf", Data: []byte("%PDF-1.7\n\xfe")}
	image, document := File(png.MediaType, png.Data), File(pdf.MediaType, pdf.Data)
	found := result(look, "found")
	found.Parts = append(found.Parts, png, pdf)
	s.add(model.Message{Role: model.User, Parts: []model.Part{png, pdf, pdf}}, assistant("", look, pay), found, result(pay, "paid"))
	s.ask(done)
	s.shown(image, document, document, Called(look), Result(look.ID, "found"), image, document)
}

func reasoning(s *session) {
	const first, second = "Look <first>,\n\nthen 語.", "Now answer."
	s.add(user("Pay."))
	reply := s.ask(Step{Reasoning: first, Text: "On it.", Calls: []model.Call{look}})
	s.equal("parts", reply.Message.Parts, []model.Part{{Type: model.Reasoning, Text: first}, {Type: model.Text, Text: "On it."}})
	s.add(result(look, "found"))
	s.ask(Step{Reasoning: second, Text: "Paid."})
	s.add(user("Thanks."))
	s.ask(done)
	s.equal("items", s.last().Items, []Item{
		Said(model.User, "Pay."), Thought(first), Said(model.Assistant, "On it."), Called(look), Result(look.ID, "found"),
		Thought(second), Said(model.Assistant, "Paid."), Said(model.User, "Thanks."),
	})
}

func mendedCalls(s *session) {
	s.add(user("Pay."))
	broken := model.Call{ID: "call_old", Name: "look", Input: `{"id":`}
	reply := s.ask(Step{Reasoning: "Hm.", Calls: []model.Call{broken}, Stop: model.Truncated})
	s.equal("calls", reply.Message.Calls, []model.Call{broken})
	s.req.Messages[1].Calls[0] = look
	s.add(result(look, "found"))
	s.ask(done)
	s.shown(Thought("Hm."), Called(look), Result(look.ID, "found"))
}

func reset(s *session) {
	s.add(user("Pay."))
	s.ask(Step{Reasoning: "Private.", Text: "On it.", Calls: []model.Call{look}})
	s.req.System, s.req.Messages[1].Native = "Be kind.", nil
	s.add(result(look, "found"))
	s.ask(done)
	s.equal("items", s.last().Items, []Item{
		Said(model.User, "Pay."), Said(model.Assistant, "On it."), Called(look), Result(look.ID, "found"),
	})
}

func foreignHistory(s *session) {
	theirs := assistant("On it.", look)
	theirs.Parts = append([]model.Part{{Type: model.Reasoning, Text: "Private."}}, theirs.Parts...)
	theirs.Native = &model.Native{Source: "another", Data: `[{"type":"thinking","thinking":"Private."}]`}
	s.add(user("Pay."), theirs, result(look, "found"))
	s.ask(done)
	s.shown("Pay.", "On it.", Called(look), Result(look.ID, "found"))
	s.equal("their reasoning was sent", strings.Contains(string(s.last().Body), "Private."), false)
}

func noTools(s *session) {
	s.req.Tools = nil
	s.add(user("Pay."), assistant("", look), result(look, "found"), user("Sum up."))
	s.equal("text", s.ask(done).Message.Text(), done.Text)
	s.shown("Pay.", "look", "found", "Sum up.")
}

func extension(s *session) {
	s.add(user(ledger), user("Pay."))
	for step, width := range []int{1, 30, 0, 2, 0} {
		var calls []model.Call
		for i := range width {
			calls = append(calls, model.Call{ID: fmt.Sprintf("call_%d_%d", step, i), Name: "pay", Input: `{"z":1,"a":2}`})
		}
		s.ask(Step{Reasoning: "Hm.", Text: "So.", Calls: calls})
		for _, c := range calls {
			s.add(result(c, "paid"))
		}
		if width != 1 {
			s.add(user(ledger))
		}
	}
	for range 2 { // a failed step, then more context
		_, err := s.try(Step{Fault: ServerError})
		s.failure(err)
		s.add(user(ledger))
	}
	s.ask(done)
	s.extends()
}

func equalBytes(s *session) {
	s.req.Model.Options = []byte(s.adapter.Options)
	s.add(user("Pay."))
	s.ask(Step{Reasoning: "Hm.", Calls: []model.Call{{ID: "call_1", Name: "pay", Input: `{"z":1,"a":2,"m":{"y":3,"b":4}}`}}})
	s.add(result(look, "paid"))
	bodies := map[string]bool{}
	for range 8 {
		s.provider, _ = s.adapter.Connect(s.T, s.server.URL)
		if _, err := s.try(done); err != nil {
			s.Fatal(err)
		}
		bodies[string(s.last().Body)] = true
	}
	s.equal("different bodies", len(bodies), 1)
}

func caching(s *session) {
	s.add(user("one"))
	s.ask(done)
	s.equal("caching with a key", s.last().Caches, !s.adapter.NoCacheHints)
	s.req.CacheKey = ""
	s.add(user("two"))
	s.ask(done)
	s.equal("caching without a key", s.last().Caches, false)
}
