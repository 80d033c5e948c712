package store

import (
	"strings"
	"testing"
)

func TestRefSpellingIsFixed(t *testing.T) {
	salt := Salt{1, 2, 3, 4, 5}
	for text, ref := range map[string]Ref{
		"j1-00000000000g20g30g2g-0-default":        {Partition{"default", 0}, NewID(1, salt)},
		"j1-000004f1mc0020g30g2g-7-a-1-b":          {Partition{"a-1-b", 7}, NewID(300_000_000, salt)},
		"j1-01df643t800020g30g2g-255-mail:eu.v2_x": {Partition{"mail:eu.v2_x", 255}, NewID(1e14, salt)},
		"j1-3zzzzzzzzzzg20g30g2g-10-j1-":           {Partition{"j1-", 10}, NewID(1<<53-1, salt)},
	} {
		if got := ref.String(); got != text {
			t.Errorf("spelled %s, want %s", got, text)
		}
		if got, ok := ParseRef(text); !ok || got != ref {
			t.Errorf("ParseRef(%s) = %v, %v", text, got, ok)
		}
	}
}

func TestIDsKeepTheirOrderAndLengthAsTheCounterGrows(t *testing.T) {
	highest := Salt{255, 255, 255, 255, 255}
	length := len(Ref{}.String())
	for _, seq := range []int64{2, 32, 256, 300_000_000, 1e9, 1 << 32, 1e14, 1e15, 1<<53 - 1} {
		before, after := Ref{ID: NewID(seq-1, highest)}, Ref{ID: NewID(seq, Salt{})}
		if before.ID.Compare(after.ID) >= 0 || before.String() >= after.String() {
			t.Errorf("%s does not sort before %s", before, after)
		}
		if len(after.String()) != length {
			t.Errorf("%s is not %d bytes long", after, length)
		}
		if before.ID.Seq() != seq-1 || before.ID.Salt() != highest || after.ID.Seq() != seq || after.ID.IsZero() {
			t.Errorf("ids around %d read back as %d with salt %v, and %d", seq, before.ID.Seq(), before.ID.Salt(), after.ID.Seq())
		}
	}
}

func TestParseRefRefusesEveryOtherSpelling(t *testing.T) {
	const id = "0sfjw3m4a9c7qk2v8t00"
	if _, ok := ParseRef("j1-" + id + "-0-q"); !ok {
		t.Fatal("the right spelling is refused")
	}
	for why, text := range map[string]string{
		"empty":              "",
		"no version":         id + "-0-q",
		"another version":    "j2-" + id + "-0-q",
		"no queue":           "j1-" + id + "-0",
		"short id":           "j1-" + id[1:] + "-0-q",
		"long id":            "j1-" + id + "0-0-q",
		"capitals":           "j1-" + strings.ToUpper(id) + "-0-q",
		"a letter not used":  "j1-u" + id[1:] + "-0-q",
		"spare bits set":     "j1-" + id[:19] + "1-0-q",
		"line breaks in it":  "j1-" + id[:16] + "\n\n\n\n-0-q",
		"padded partition":   "j1-" + id + "-00-q",
		"signed partition":   "j1-" + id + "-+1-q",
		"negative partition": "j1-" + id + "--1-q",
		"partition too high": "j1-" + id + "-256-q",
	} {
		if ref, ok := ParseRef(text); ok {
			t.Errorf("%s: %q parsed as %v", why, text, ref)
		}
	}
}

// These are CRC-32 values. A change to them would strand stored jobs.
func TestPartitionHashIsFixed(t *testing.T) {
	counts := [...]int{1, 3, 16, MaxPartitions}
	for key, want := range map[string][len(counts)]int{
		"":            {0, 0, 0, 0},
		"a":           {0, 0, 3, 67},
		"123456789":   {0, 2, 6, 38},
		"order:7":     {0, 1, 12, 76},
		"{user} 42/é": {0, 1, 4, 20},
	} {
		for i, count := range counts {
			if got := PartitionOf(key, count); got != want[i] {
				t.Errorf("PartitionOf(%q, %d) = %d, want %d", key, count, got, want[i])
			}
		}
	}
}
