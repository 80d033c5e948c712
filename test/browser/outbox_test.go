package browser

import "github.com/onelane-go/onelane"

// outboxRows wait in the outbox of every site.
var outboxRows = []string{`{"kind": "first", "key": "k"}`, `{"kind": "second", "key": "k", "exclusive": true}`, `<img src=x>`}

func repairTheOutbox(s *site) {
	s.open("queues")
	s.click("#sidebar a", "Outbox")
	s.see("main", "No row is set aside")
	must(s.outbox.Flush(s.t.Context()))
	s.see("tbody", "key_busy")
	s.see("tbody", "<img src=x>")
	s.expect(`!document.querySelector("main img")`)

	s.check(s.Client.Cancel(s.t.Context(), s.Jobs(onelane.JobFilter{})[0].ID))
	s.click("tbody tr:first-child button", "Retry")
	s.see("#toasts", "Rows to be relayed again: 1.")
	must(s.outbox.Flush(s.t.Context()))
	s.expectKinds(onelane.StateWaiting, "second")

	s.expect(`document.querySelectorAll("tbody tr").length === 1`)
	s.click("tbody button", "Delete")
	s.submit("Delete")
	s.see("main", "No row is set aside")
}
