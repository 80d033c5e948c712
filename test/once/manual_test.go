//go:build unix

package once_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// What the manual's blocks take for granted. Each job adds 1 to the order 7.
const (
	nodePrelude = `
import { MongoClient } from "mongodb";
import pg from "pg";
const [pool, mongo] = [new pg.Pool({ connectionString: process.env.POSTGRES }), new MongoClient(process.env.MONGODB)];
const client = await pool.connect();
const [qty, order, signal] = [1, "7", new AbortController().signal];
const [job, ...jobs] = ["a", "b", "c"].map((id) => ({ id, queue: "q", kind: "k", key: "order:7", payload: { qty }, signal }));
const addAll = async (tx, jobs) => void (await tx.query("UPDATE orders SET qty = qty + $1", [jobs.length]));
const addToOrder = (tx) => addAll(tx, [job]);
`
	nodeEnd = `
client.release();
await Promise.all([pool.end(), mongo.close()]);
`
	pythonPrelude = `
import os, types, psycopg, pymongo
pool = types.SimpleNamespace(connection=lambda: psycopg.connect(os.environ["POSTGRES"]))
mongo = pymongo.MongoClient(os.environ["MONGODB"])
qty, order = 1, "7"
class Job:
    queue, kind, key, request_id, payload, run_fence = "q", "k", "order:7", None, {"qty": qty}, 1
    current_step = None
    def __init__(self, id): self.id = id
    def raise_if_stopped(self): pass
job, *jobs = map(Job, "ade")
def add_all(tx, jobs): tx.execute("UPDATE orders SET qty = qty + %s", [len(jobs)])
`
)

func TestTheManualsBlocksRun(t *testing.T) {
	t.Parallel()
	postgres, mongo := start(t, "postgres"), start(t, "standalone")
	postgres.exec(t, "INSERT INTO orders VALUES ('7', 0); CREATE TABLE scan_log (scan text)")
	mongo.mongo = mongo.mongo.Client().Database("factory")
	mongo.reset(t)
	node := checkout.Node(t, "--input-type=module", "--eval", nodePrelude+blocks(t, "exactly-once.md", "js", -1)+nodeEnd)
	python := checkout.Python(t, "-c", pythonPrelude+blocks(t, "exactly-once.md", "python", -1))
	env := []string{"POSTGRES=" + postgres.url, "MONGODB=" + mongo.url}
	node.Env, python.Env = append(node.Env, env...), append(python.Env, env...)
	checkout.Output(t, node)
	checkout.Output(t, python)
	// Five jobs, of which the first runs in both languages, and its named effect.
	if total, err := postgres.add(t.Context(), postgres.sql, 0); total != 6 || err != nil {
		t.Errorf("the counter is %d, %v; want 6", total, err)
	}
	var order struct{ Input int }
	expect.OK(t, mongo.mongo.Collection("orders").FindOne(t.Context(), struct{}{}).Decode(&order))
	if order.Input != 5 {
		t.Errorf("the scan of 5 that both languages made has counted %d", order.Input)
	}
}

func TestTheOutboxManualsBlocksRun(t *testing.T) {
	t.Parallel()
	const nodePrelude = `
import { Client } from "onelane";
import pg from "pg";
const [client, tx, order] = [new Client(), await new pg.Client(process.env.DATABASE_URL).connect(), "7"];
`
	const pythonPrelude = `
import os, onelane, psycopg
client, tx, order = onelane.Client(), psycopg.connect(os.environ["DATABASE_URL"]), "7"
`
	const pythonEnd = `
import time
deadline = time.monotonic() + 300
while len(list(client.jobs(key="order:7"))) != 2:
    assert time.monotonic() < deadline
    time.sleep(0.02)
`
	db := start(t, "postgres")
	url := "ONELANE_URL=" + startRelay(t, db)
	for _, cmd := range []*exec.Cmd{
		checkout.Node(t, "--input-type=module", "--eval", nodePrelude+blocks(t, "outbox.md", "js", 1)+"await tx.end();"),
		checkout.Python(t, "-c", pythonPrelude+blocks(t, "outbox.md", "python", 1)+pythonEnd),
	} {
		cmd.Env = append(cmd.Env, url)
		runSuite(t, db, cmd)
	}
}

// blocks joins the first blocks in one language of a page of the manual, or all if most is -1.
func blocks(t *testing.T, page, language string, most int) string {
	var joined strings.Builder
	manual := checkout.Read(t, checkout.Path(t, "docs/"+page))
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(manual, most) {
		joined.WriteString(block[1])
	}
	return joined.String()
}
