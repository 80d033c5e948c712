package browser

import (
	"fmt"
	"strings"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
)

func (s *site) makeQueues(n int) {
	for i := range n {
		s.check(s.Client.UpdateQueue(s.t.Context(), fmt.Sprintf("t.%03d", i), onelane.QueuePatch{}))
	}
}

// expectOnlyPages checks that nothing was listed whole.
func (s *site) expectOnlyPages() {
	for address := range s.requested.Range {
		_, resource, _ := strings.Cut(address.(string), "/v1/")
		if resource == "queues" || resource == "gates" || resource == "schedules" {
			s.t.Errorf("the page asked for all %s", resource)
		}
	}
}

// pageAndFilter goes through a listing of at least 60 names from t.000 on.
func (s *site) pageAndFilter() {
	const rows = `document.querySelectorAll("main > .card:last-child tbody tr")`
	s.see("tbody", "t.049")
	s.expect(rows + `.length === 50`)
	s.click(".pager a", "Next page")
	s.see("tbody", "t.050")
	s.fill("[name=prefix]", "t.01\r")
	s.expect(rows + `.length === 10 && ` + rows + `[0].dataset.id === "t.010" && !document.querySelector(".pager")`)
	s.fill("[name=prefix]", "x*\r")
	s.see(".empty", "matches.")
	s.expectOnlyPages()
}

func browseManyQueues(s *site) {
	s.makeQueues(520)
	s.enqueue(onelane.JobSpec{Queue: "t.519", Kind: "late", Key: "k"})
	s.enqueue(onelane.JobSpec{Queue: "t.300", Kind: "held", Held: true})
	s.open("queues")
	s.see(".heading", "all 520 queues")
	s.see(".tiles", "Waiting1")
	s.see(`[data-id="Busiest queues"] tbody`, "t.519")
	s.pageAndFilter()

	s.click(".tiles a", "Scheduled") // which only a queue beyond the first page has
	s.see("tbody", "held")
	s.click(".tabs a", "All")
	s.see(".tabs a[aria-current]", "All") // or the text goes into the page that is being replaced
	s.fill("[name=queue]", "t.51")
	s.expect(`[...document.querySelectorAll("datalist option")].map((o) => o.value.slice(4)).join("") === "0123456789"`)
	s.press("9\r")
	s.see("tbody", "late")

	s.fill("#search", "k\r")
	s.see("tbody", "t.519")
	s.enqueue(onelane.JobSpec{Queue: "t.001", Kind: "early", Key: "k"})
	s.click(".notice button", "Search again")
	s.see("tbody", "t.001")
	s.expectOnlyPages()
}

func browseManyGatesAndSchedules(s *site) {
	for i := range 60 {
		name := fmt.Sprintf("t.%03d", i)
		s.check(must(gate.NewAdmin(s.Client, name)).Update(s.t.Context(), gate.PolicyPatch{Mode: onelane.Set(gate.ModeThrottle)}))
		must(s.Client.SetSchedule(s.t.Context(), onelane.Schedule{Name: name, Cron: "@daily", Job: onelane.JobSpec{Kind: "k"}}))
	}
	s.open("schedules")
	s.pageAndFilter()
	s.follow("gates")
	s.pageAndFilter()
	s.follow("gates?prefix=t.05")
	s.click("tbody a", "t.059")
	s.see("h2", "Default policy of t.059")
	s.fill("[name=gate]", "t.058\r")
	s.see("h2", "Default policy of t.058")
}
