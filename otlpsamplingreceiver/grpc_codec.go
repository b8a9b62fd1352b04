package otlpsamplingreceiver

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/mem"
)

// message is an encoded request or response.
type message struct{ data mem.BufferSlice }

// bytesCodec leaves messages encoded.
type bytesCodec struct{}

func (bytesCodec) Name() string { return "proto" }

func (bytesCodec) Marshal(v any) (mem.BufferSlice, error) { return v.(*message).data, nil }

func (bytesCodec) Unmarshal(data mem.BufferSlice, v any) error {
	m := v.(*message)
	data.Ref()
	m.data.Free() // A client that violates the protocol can send a second message.
	m.data = data
	return nil
}

// gzipMagic is the prefix of every gzip stream. No valid protobuf message starts with it, because 0x1f is a tag
// with the invalid wire type 7.
var gzipMagic = []byte{0x1f, 0x8b}

// deferredGzip is a grpc.Decompressor that leaves messages compressed, for assembleBody to decompress. That
// interface can neither charge memory to a request nor return a buffer to a pool.
type deferredGzip struct{}

func (deferredGzip) Type() string { return "gzip" }

func (deferredGzip) Do(r io.Reader) ([]byte, error) {
	frames, ok := r.(*mem.Reader)
	if !ok {
		return nil, fmt.Errorf("the message's reader is a %T, not a *mem.Reader", r)
	}
	compressed := make([]byte, frames.Remaining()) // io.ReadAll would allocate three times as much.
	_, err := io.ReadFull(frames, compressed)
	if err == nil && !bytes.HasPrefix(compressed, gzipMagic) {
		err = errors.New("gzip: invalid header")
	}
	return compressed, err
}
