package manual

import "strings"

// otherImports are what a fragment may use besides Onelane's own packages.
var otherImports = []string{
	"context", "database/sql", "encoding/json", "errors", "fmt", "io", "log", "log/slog", "net/http",
	"os", "os/exec", "os/signal", "strconv", "strings", "syscall", "testing", "time",
	"github.com/jackc/pgx/v5/pgxpool",
	"github.com/prometheus/client_golang/prometheus",
	"github.com/redis/go-redis/v9",
	"go.mongodb.org/mongo-driver/v2/bson",
	"go.mongodb.org/mongo-driver/v2/mongo",
}

const (
	withContext = "var ctx context.Context\n"
	withClient  = withContext + "var client *onelane.Client\n"
)

// preludes declare what each page's fragments of Go leave to the reader.
var preludes = map[string]string{
	"README.md": withClient + `
		type Scan struct{ Order string; Units int }
		var count func(context.Context, Scan) error`,
	"docs/batches.md": withClient + `
		type Scan struct{}
		var Consume onelane.Kind[Scan]
		var insertAll func(context.Context, []*onelane.Job[Scan]) error`,
	"docs/config.md": withClient + `
		var text []byte`,
	"docs/error-groups.md": withClient,
	"docs/exactly-once-go.md": withContext + `
		var db *sql.DB
		var client *mongo.Client
		var orders *mongo.Collection
		var receipts *oncesql.Store
		var effect once.Effect
		var tx *sql.Tx
		var box *outboxsql.Outbox
		var ship onelane.JobSpec
		type Scan struct{ Order, Qty int64 }
		var jobs []*onelane.Job[Scan]
		var order, qty int64`,
	"docs/export.md": withClient + `
		var file *os.File`,
	"docs/flows.md": withClient + `
		type Order struct{}
		var order Order
		var Charge, Ship onelane.Kind[Order]
		var Render onelane.Kind[int]
		var pages []int
		var job *onelane.RawJob`,
	"docs/worker-registry.md": withClient,
	"docs/steps.md": withClient + `
		type Order struct{}
		type Receipt struct{}
		type Picked struct{ Bin string }
		var id string
		var pages []onelane.JobSpec
		var charge func(context.Context, Order) (Receipt, error)
		var refund func(context.Context, Receipt) error
		var ship func(context.Context, Picked) (string, error)`,
	"docs/gate.md": withClient + `
		var g *gate.Gate
		var account string
		var accounts []string
		var estimate int
		var tokensIn func(*http.Response) int
		var request *http.Request`,
	"docs/gate-proxy.md": withClient + `
		var g *gate.Gate
		var mux *http.ServeMux
		var chat http.Handler`,
	"docs/history.md": withClient,
	"docs/server.md": withClient + `
		var token string
		var mux *http.ServeMux`,
	"docs/jobs.md": withClient + `
		type File struct{}
		var file File
		var Convert onelane.Kind[File]
		var upload func(context.Context, File) error`,
	"docs/inspection.md": withClient + "var id string",
	"docs/policies.md":   withClient,
	"docs/middleware.md": `var tenantOf func(context.Context) string`,
	"docs/testing.md": `
		type Scan struct{ Order string; Units int }
		var Consume onelane.Kind[Scan]
		var handleConsume func(context.Context, *onelane.Job[Scan]) error`,
	"docs/audit.md": withContext + "var receipts *oncesql.Store",
	"docs/logs.md":  `type File struct{ Path string }`,
	"docs/locks.md": withClient + `
		var order string
		var ship func(context.Context, string) error`,
	"docs/migrating-asynq.md": withClient + `
		type Scan struct{ Order string }
		var scan Scan
		var payload []byte`,
	"docs/metrics.md": `var store *onelane.Store`,
	"docs/tracing.md": `var store *onelane.Store`,
	"docs/outbox.md": withClient + `
		var db *sql.DB
		type Order struct{ ID int64 }
		var order Order
		var Ship onelane.Kind[Order]`,
	"docs/php-cache.md":         withContext,
	"docs/php-serialization.md": "var data []byte\nvar err error",
	"docs/postgresql.md":        withContext + "var pool *pgxpool.Pool",
	"docs/queues.md":            withClient,
	"docs/quorum-locks.md":      withContext + `var work func(context.Context, int64) error`,
	"docs/redis.md":             withContext,
	"docs/schedules.md": withClient + `
		type Params struct{}
		var params Params
		var Report onelane.Kind[Params]`,
	"docs/search.md":  withClient,
	"docs/sqlite.md":  withContext,
	"docs/tenants.md": withClient,
}

// parametersOf declares the names that mean something else in one fragment than in the rest of its page.
func parametersOf(b block) string {
	switch {
	case b.page == "docs/exactly-once-go.md" && strings.Contains(b.text, "oncemongo."):
		return "receipts *oncemongo.Store"
	case b.page == "docs/migrating-asynq.md" && strings.Contains(b.text, "asynq."):
		return "client *asynq.Client"
	}
	return ""
}

// nodePrelude declares what the fragments of JavaScript and TypeScript leave to the reader, on every page.
const nodePrelude = `
declare const client: import("onelane").Client, id: string, order: string, qty: number;
declare const job: import("onelane").Job<{ qty: number }>, jobs: (typeof job)[];
declare const consume: import("onelane").Kind<{ order: string; qty: number }>;
declare function ship(...args: unknown[]): Promise<void>;
declare function insertAll(...args: unknown[]): Promise<void>;

declare const pool: import("pg").Pool, tx: import("pg").PoolClient, mongo: import("mongodb").MongoClient;
declare const receipts: import("onelane/once").Receipts<typeof tx, typeof tx>;
declare function addAll(client: typeof tx, fresh: typeof jobs): Promise<void>;
declare function addToOrder(client: typeof tx): Promise<void>;

declare const queue: import("bullmq").Queue, connection: import("bullmq").ConnectionOptions, scan: { order: { id: string } };

// Those of mongosh.
declare const db: { onelane_outbox: import("mongodb").Collection };
declare function Timestamp(seconds: number, ordinal: number): import("mongodb").Timestamp;
`

// nodePreludeOf declares the names that mean something else in one fragment.
func nodePreludeOf(b block) string {
	switch {
	case strings.Contains(b.text, "client.query("):
		return "const client = tx;"
	case strings.Contains(b.text, "new Worker("):
		return `import { Worker } from "bullmq"; const consume = ship;`
	}
	return ""
}

const withPsycopg = "import onelane, psycopg, typing; Tx = psycopg.Connection[typing.Any]; order: str; "

// pythonPreludes declare, in one line, what each page's fragments leave to the reader.
var pythonPreludes = map[string]string{
	"docs/exactly-once.md": withPsycopg + "import pymongo; mongo: pymongo.MongoClient[typing.Any]; pool: typing.Any; qty: int; " +
		"job: onelane.Job[dict[str, int]]; jobs: list[onelane.Job[dict[str, int]]]; add_all: typing.Callable[..., None]",
	"docs/outbox.md": withPsycopg + "client: onelane.Client; tx: Tx",
}
