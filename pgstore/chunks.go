package pgstore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
)

var (
	selectChunks = newStatement(forEach("key, first, through", `SELECT key, last_turn, record FROM onelane.chunks
		WHERE scope = $1 AND key = u.key AND last_turn >= u.first AND last_turn <= coalesce(
			(SELECT last_turn FROM onelane.chunks WHERE scope = $1 AND key = u.key AND last_turn >= u.through ORDER BY last_turn LIMIT 1), u.through)`))
	putChunks      = newStatement(putEach("chunks", "key, last_turn", "record"))
	deleteChunks   = newStatement(deleteEach("chunks", "key, last_turn", "key = u.key AND last_turn = u.last_turn"))
	deleteChunksOf = newStatement(deleteEach("chunks", "key", "key = u.key"))
)

func (p *partitionTables) Chunks(ranges []rules.TurnRange) []*rules.Chunk {
	turns := func(c *cells, r rules.TurnRange) { c.text(r.Key).int(r.From).int(r.Through) }
	return lookUp(p.tx, selectChunks, ranges, turns, func(r row) *rules.Chunk {
		chunk := &rules.Chunk{Key: r.text(0), LastTurn: r.int(1)}
		packed.Unpack(r.bytes(2), packed.Entries, &chunk.Entries)
		return chunk
	})
}

func (p *partitionTables) writeChunks(changes *rules.PartitionChanges) {
	sendBatch(p.tx, deleteChunksOf, changes.DropChunksOf, textCell)
	sendBatch(p.tx, deleteChunks, changes.Chunks.Delete, func(c *cells, chunk *rules.Chunk) { c.text(chunk.Key).int(chunk.LastTurn) })
	sendBatch(p.tx, putChunks, changes.Chunks.Put, func(c *cells, chunk *rules.Chunk) {
		c.text(chunk.Key).int(chunk.LastTurn).bytes(packed.Pack(&p.packer, packed.Entries, &chunk.Entries))
	})
}
