package memcache

import (
	"encoding/json"

	"github.com/onelane-go/onelane/php/serial"
)

// NodeCodec stores values by a convention of Node.js clients: flag 0 is text,
// numbers included; 1 is JSON; 2 is text compressed with zlib; 3 is raw bytes.
// PHP gives flags 1 to 3 other meanings. JSON goes by encoding/json's rules and tags.
type NodeCodec struct {
	// CompressFrom is the size from which zlib is tried on text. The default is never.
	CompressFrom int
}

const (
	nodeText = iota
	nodeJSON
	nodeZlib
	nodeBytes
)

// Encode implements [Codec].
func (c NodeCodec) Encode(value any) (data []byte, flags uint32, err error) {
	switch v := value.(type) {
	case []byte:
		return v, nodeBytes, nil
	case string:
		data = []byte(v)
	case serial.String:
		data = []byte(v)
	default:
		return encodeNodeJSON(value)
	}
	if packed, ok := deflate(nil, data, c.CompressFrom, 1); ok {
		return packed, nodeZlib, nil
	}
	return data, nodeText, nil
}

func encodeNodeJSON(value any) (data []byte, flags uint32, err error) {
	if v, ok := value.(serial.Value); ok {
		data, err = serial.ToJSON(v)
	} else {
		data, err = json.Marshal(value)
	}
	if err != nil {
		return nil, 0, wrap(err)
	}
	if first := data[0]; first == '-' || first >= '0' && first <= '9' {
		return data, nodeText, nil
	}
	return data, nodeJSON, nil
}

const nodeConvention = "Node.js"

// Decode implements [Codec].
func (NodeCodec) Decode(data []byte, flags uint32, dst any) error {
	if _, lossless := dst.(*serial.Value); lossless || flags&clientFlags != nodeJSON {
		return decodeWith(nodeConvention, readNode, data, flags, dst)
	}
	if err := json.Unmarshal(data, dst); err != nil {
		return &DecodeError{Flags: flags, Err: err, convention: nodeConvention}
	}
	return nil
}

func readNode(data []byte, flags uint32) (serial.Value, error) {
	switch flags {
	case nodeText, nodeBytes:
		return serial.String(data), nil
	case nodeJSON:
		return serial.FromJSON(data)
	case nodeZlib:
		plain, err := inflate(openZlib, data, serial.MaxSize)
		return serial.String(plain), err
	}
	return nil, errForeignFlags
}
