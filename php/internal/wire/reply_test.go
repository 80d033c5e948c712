package wire

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/php/internal/vectors"
)

func reader(text string) *bufio.Reader { return bufio.NewReaderSize(strings.NewReader(text), maxLine) }

var badReplies = map[string]error{
	"VALUE other 0 1 1\r\nx\r\nEND\r\n":                   errProtocol,
	"VALUE a 0 1 1\r\nx\r\nVALUE a 0 1 1\r\nx\r\nEND\r\n": errProtocol,
	"VALUE a 0 1 1\r\nxyz\r\nEND\r\n":                     errProtocol,
	"VALUE a 0 99999999999999999999 1\r\n":                errProtocol,
	"VALUE a 0 -1 1\r\n":                                  errProtocol,
	"VALUE a 0 4000000000 1\r\n":                          errProtocol,
	"VALUE a 0 60000000 1\r\nx":                           io.ErrUnexpectedEOF,
	"STORED\r\n":                                          errProtocol,
	"HTTP/1.1 400 Bad Request\r\n":                        errProtocol,
	strings.Repeat("x", 2*maxLine):                        errProtocol,
	"ERROR Too many open connections\r\n":                 ErrRefused,
}

func TestBadRepliesEndTheConnection(t *testing.T) {
	for text, want := range badReplies {
		var err error
		allocated := vectors.Allocated(func() { _, err = readReply(reader(text), Get("a", "b")) })
		if !errors.Is(err, want) || allocated > 4<<20 {
			t.Errorf("%.50q: %v after allocating %d bytes, want %v", text, err, allocated, want)
		}
	}
}

func FuzzReply(f *testing.F) {
	for text := range badReplies {
		f.Add(text[:min(len(text), 100)])
	}
	for _, text := range []string{
		"VALUE a 1 2 3\r\nhi\r\nVALUE b 0 0 4\r\n\r\nEND\r\n", "STAT pid 1\r\nEND\r\n", "12\r\n", "VERSION 1.6.18\r\n",
		"SERVER_ERROR out of memory\r\n", "key=a%20b exp=-1 la=1 cas=2 fetch=no cls=1 size=60\nEND\r\n", "BUSY\r\n",
	} {
		f.Add(text)
	}
	commands := []Command{Get("a", "b"), Store("set", Item{Key: "a"}, 0), Count("incr", "a", 1), Touch("a", 0), Delete("a"), Flush(), Stats(""), Version()}
	f.Fuzz(func(t *testing.T, text string) {
		for _, command := range commands {
			reply, _ := readReply(reader(text), command)
			for _, item := range reply.Items {
				if !slices.Contains(command.keys, item.Key) || !strings.Contains(text, "\n"+string(item.Value)+"\r\n") {
					t.Fatalf("invented the item %+v", item)
				}
			}
		}
		_ = readKeys(reader(text), func(info KeyInfo) bool {
			if info.Key == "" {
				t.Fatal("listed an empty key")
			}
			return true
		})
	})
}
