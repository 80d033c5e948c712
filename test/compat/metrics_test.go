package compat

import (
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/onelane-go/onelane/promonelane"
)

// A Desc gives up its name and labels only as text.
var nameAndLabels = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{([\w,]*)\}`)

func TestMetrics(t *testing.T) {
	t.Parallel()
	descs := make(chan *prometheus.Desc)
	go func() {
		defer close(descs)
		promonelane.New().Describe(descs)
	}()
	var facts []string
	for desc := range descs {
		match := nameAndLabels.FindStringSubmatch(desc.String())
		if match == nil {
			t.Errorf("cannot read %s", desc)
			continue
		}
		facts = append(facts, match[1])
		for label := range strings.FieldsFuncSeq(match[2], func(r rune) bool { return r == ',' }) {
			facts = append(facts, match[1]+" by "+label)
		}
	}
	holdToLines(t, "testdata/metrics.txt", facts)
}
