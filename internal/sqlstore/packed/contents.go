package packed

import "github.com/onelane-go/onelane/internal/rules"

// InlineSize is the most of a body, progress or result that a job's record holds. A larger one is an attachment.
const InlineSize = 512

// Attachment is a content that needs a row of its own.
type Attachment struct {
	rules.ContentID
	Data []byte
}

// Attachments returns the edits to them that go with edits to jobs.
func Attachments(jobs rules.Edits[*rules.Job]) (edits rules.Edits[Attachment]) {
	for part := range rules.Parts {
		for _, j := range jobs.Delete {
			if j.Contents[part].StoredSize > InlineSize {
				edits.Delete = append(edits.Delete, Attachment{ContentID: rules.ContentID{Seq: j.Seq(), Part: part}})
			}
		}
		for _, j := range jobs.Put {
			switch id, content := (rules.ContentID{Seq: j.Seq(), Part: part}), &j.Contents[part]; {
			case !content.Changed:
			case content.Size > InlineSize:
				edits.Put = append(edits.Put, Attachment{id, content.Data})
			case content.StoredSize > InlineSize:
				edits.Delete = append(edits.Delete, Attachment{ContentID: id})
			}
		}
	}
	return edits
}
