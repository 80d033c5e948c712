package memcache

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/onelane-go/onelane/php/serial"
)

var zlibWriters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

// deflate returns head and then data compressed, if data is at least from bytes
// long and shrinks to less than ratio of that.
func deflate(head, data []byte, from int, ratio float64) ([]byte, bool) {
	if from <= 0 || len(data) < from || len(data) > serial.MaxSize {
		return nil, false
	}
	packed := bytes.NewBuffer(head)
	w := zlibWriters.Get().(*zlib.Writer)
	defer zlibWriters.Put(w)
	w.Reset(packed)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		return nil, false
	}
	return packed.Bytes(), float64(packed.Len()) < ratio*float64(len(data))
}

type opener func(io.Reader) (io.ReadCloser, error)

func openZlib(r io.Reader) (io.ReadCloser, error) { return zlib.NewReader(r) }

func openZstd(r io.Reader) (io.ReadCloser, error) {
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(8<<20))
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

// inflate decompresses at most limit bytes. It measures a large value before it
// keeps any of it, so that a stream without end costs no memory.
func inflate(open opener, packed []byte, limit int) ([]byte, error) {
	const small = 1 << 20
	plain := &cappedBuffer{room: small}
	size, err := inflateTo(plain, open, packed, limit)
	if err == nil && size > small {
		plain = &cappedBuffer{data: make([]byte, 0, size), room: size}
		_, err = inflateTo(plain, open, packed, limit)
	}
	return plain.data, err
}

func inflateTo(w io.Writer, open opener, packed []byte, limit int) (int, error) {
	input := bytes.NewReader(packed)
	var size int64
	r, err := open(input)
	if err == nil {
		defer r.Close()
		size, err = io.Copy(w, io.LimitReader(r, int64(limit)+1))
	}
	if size > int64(limit) {
		err = fmt.Errorf("it inflates to more than %d bytes", limit)
	}
	if err != nil {
		return 0, fmt.Errorf("bad compressed data at offset %d of the stream: %w", len(packed)-input.Len(), err)
	}
	return int(size), nil
}

// cappedBuffer keeps the first room bytes, and drops the rest.
type cappedBuffer struct {
	data []byte
	room int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p[:min(len(p), b.room-len(b.data))]...)
	return len(p), nil
}
