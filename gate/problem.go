package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/onelane-go/onelane/internal/limits"
)

const maxMessage = 2 << 10

// problem is an error in the shape that both Anthropic's and OpenAI's SDKs read.
type problem struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Code    any    `json:"code,omitempty"`
}

var problemTypes = map[int]string{
	http.StatusBadRequest:            "invalid_request_error",
	http.StatusUnauthorized:          "authentication_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusGatewayTimeout:        "timeout_error",
}

func problemType(status int) string { return cmp.Or(problemTypes[status], "api_error") }

func (p problem) json() []byte {
	data, _ := json.Marshal(struct { // it holds only what JSON can
		Type  string  `json:"type"`
		Error problem `json:"error"`
	}{"error", p})
	return data
}

func (p problem) writeEvent(w io.Writer) { fmt.Fprintf(w, "event: error\ndata: %s\n\n", p.json()) }

func writeProblem(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	fmt.Fprintf(w, "%s\n", problem{Type: problemType(status), Message: message}.json())
}

// lateProblem describes an answer that came after keep-alives, and was no event stream.
func lateProblem(status int, body []byte) problem {
	var nested struct{ Error problem }
	var flat struct{ Error, Message, Detail string }
	_, _ = json.Unmarshal(body, &nested), json.Unmarshal(body, &flat) // each takes the fields that fit it
	message := cmp.Or(nested.Error.Message, flat.Error, flat.Message, flat.Detail)
	if message == "" {
		message = fmt.Sprintf("the upstream answered %d, and not with a plain event stream", status)
		if text := strings.TrimSpace(string(body)); status >= http.StatusBadRequest && text != "" && utf8.ValidString(text) {
			message = fmt.Sprintf("the upstream answered %d: %s", status, text)
		}
	}
	return problem{cmp.Or(nested.Error.Type, problemType(status)), limits.Cut(message, maxMessage), nested.Error.Code}
}
