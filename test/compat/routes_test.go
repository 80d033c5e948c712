package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/onelanetest"
	"github.com/onelane-go/onelane/server"
)

type openAPI struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*schema }
}

type operation struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Required bool
		Schema   *schema
	}
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Required bool
	Content  map[string]struct{ Schema *schema }
}

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 any    // a word, or a list of them
	Enum                 []any
	Items                *schema
	Properties           map[string]*schema
	AdditionalProperties json.RawMessage // a schema, or a boolean
	Required             []string
}

func TestRoutes(t *testing.T) {
	t.Parallel()
	api, err := server.New(onelanetest.New(t, onelane.Config{}).Client, server.Config{})
	expect.OK(t, err)
	response := httptest.NewRecorder()
	api.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost/openapi.json", nil))
	var document openAPI
	expect.OK(t, json.Unmarshal(response.Body.Bytes(), &document))

	var facts []string
	for route, operations := range document.Paths {
		for method, operation := range operations {
			facts = append(facts, operation.facts(route+" "+strings.ToUpper(method))...)
		}
	}
	for name, schema := range document.Components.Schemas {
		facts = append(facts, schema.facts(name)...)
	}
	holdToLines(t, "testdata/routes.txt", facts)
}

var presence = map[bool]string{true: "required", false: "optional"}

func (o operation) facts(route string) []string {
	facts := []string{route + " is " + o.OperationID}
	for _, p := range o.Parameters {
		facts = append(facts, p.Schema.facts(fmt.Sprintf("%s %s %s (%s)", route, p.In, p.Name, presence[p.Required]))...)
	}
	for media, content := range o.RequestBody.Content {
		facts = append(facts, content.Schema.facts(fmt.Sprintf("%s takes %s (%s)", route, media, presence[o.RequestBody.Required]))...)
	}
	for status, response := range o.Responses {
		if len(response.Content) == 0 {
			facts = append(facts, route+" answers "+status)
		}
		for media, content := range response.Content {
			facts = append(facts, content.Schema.facts(route+" answers "+status+" "+media)...)
		}
	}
	return facts
}

func (s *schema) facts(subject string) []string {
	switch {
	case s == nil || s.Ref == "" && s.Type == nil:
		return []string{subject + ": any"}
	case s.Ref != "":
		return []string{subject + ": " + path.Base(s.Ref)}
	}
	facts := []string{fmt.Sprintf("%s: %v", subject, s.Type)}
	for _, value := range s.Enum {
		facts = append(facts, fmt.Sprintf("%s may be %v", subject, value))
	}
	if s.Items != nil {
		facts = append(facts, s.Items.facts(subject+" item")...)
	}
	if values := new(schema); json.Unmarshal(s.AdditionalProperties, values) == nil {
		facts = append(facts, values.facts(subject+" value")...)
	}
	for name, property := range s.Properties {
		facts = append(facts, property.facts(fmt.Sprintf("%s.%s (%s)", subject, name, presence[slices.Contains(s.Required, name)]))...)
	}
	return facts
}
