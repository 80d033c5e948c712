import { schemas } from "./schemas.js";

export type Cell = string | number;
export type Cells = readonly Cell[];

/** A statement, or a part of one, with a `?` for each value. */
export type Sql = readonly [text: string, values?: Cells];

/** Everything in which the databases' SQL differs. */
export interface Dialect {
  schema: string;
  /** Has a row if the table or index named `?` exists where the schema would create it. */
  findNamed: string;
  /** Keeps concurrent migrations apart. */
  lockSchema?: string;
  begin: string;
  /** Makes a query see what was committed after the transaction's snapshot. */
  latest: string;
  /** Makes an INSERT skip a receipt that exists. Without it the INSERT fails. */
  ifAbsent: string;
  /** Makes an INSERT keep the greater fence. */
  raiseFence: string;
  /** Makes an INSERT give a receipt its result. */
  setResult: string;
  now: string;
  /** The JSON in the text `?`. */
  json: string;
  /** The number `?`. */
  number: string;
  /** What follows INSERT INTO and its columns. The template has a `?` for each cell of a row. */
  values(template: string, rows: readonly Cells[]): Sql;
  /** Selects from the rows of a table that have these primary keys. */
  lookUp(columns: string, table: string, key: string[], rows: readonly Cells[]): Sql;
  /** Selects a column as text, in a form that `decode` reads whatever the connection's settings. */
  asText(column: string): string;
  decode(cell: unknown): string;
  /** Writes a statement's values as the driver wants them. */
  bind(sql: Sql): Sql;
}

const onConflict = {
  ifAbsent: " ON CONFLICT (scope, id) DO NOTHING",
  setResult: " ON CONFLICT (scope, id) DO UPDATE SET result = excluded.result",
  latest: "",
  asText: (column: string) => `CAST(${column} AS text)`,
  decode: String,
};

const POSTGRES_ROWS = "json_array_elements(CAST(CAST(? AS text) AS json)) AS given (cells)";
const postgresCells = (template: string) => fill(template, (i) => `(cells ->> ${i})`);

export const postgres: Dialect = {
  ...onConflict,
  schema: schemas.postgres,
  findNamed:
    "SELECT 1 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace " +
    "WHERE nspname = current_schema() AND relname = ?",
  lockSchema: "SELECT pg_advisory_xact_lock(hashtext('onelane_receipts'))",
  begin: "BEGIN",
  raiseFence: " ON CONFLICT (scope) DO UPDATE SET fence = GREATEST(onelane_fences.fence, excluded.fence)",
  now: "now()",
  json: "CAST(? AS jsonb)",
  number: "CAST(? AS bigint)",
  values: (template, rows) => [`SELECT ${postgresCells(template)} FROM ${POSTGRES_ROWS}`, [JSON.stringify(rows)]],
  lookUp(columns, table, key, rows) {
    // The LIMIT rules out a join that reads the whole table.
    const one = `SELECT ${columns} FROM ${table} WHERE ${postgresCells(equalsEach(key))} LIMIT 1`;
    return [`SELECT found.* FROM ${POSTGRES_ROWS}, LATERAL (${one}) AS found`, [JSON.stringify(rows)]];
  },
  bind: ([text, values]) => [fill(text, (i) => `$${i + 1}`), values],
};

export const sqlite: Dialect = {
  ...onConflict,
  schema: schemas.sqlite,
  findNamed: "SELECT 1 FROM sqlite_master WHERE name = ?",
  // A transaction that reads and then writes would fail at once if the file is busy.
  begin: "BEGIN IMMEDIATE",
  raiseFence: " ON CONFLICT (scope) DO UPDATE SET fence = max(fence, excluded.fence)",
  now: "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')",
  json: "?",
  number: "?",
  values(template, rows) {
    const cells = fill(template, (i) => `json_extract(value, '$[${i}]')`);
    // Without the WHERE, an ON CONFLICT that follows would be read as part of a join.
    return [`SELECT ${cells} FROM json_each(?) WHERE true`, [JSON.stringify(rows)]];
  },
  lookUp(columns, table, key, rows) {
    const [given, values] = this.values(key.map(() => "?").join(", "), rows);
    return [`SELECT ${columns} FROM ${table} WHERE (${key.join(", ")}) IN (${given})`, values];
  },
  bind: (sql) => sql,
};

// Text travels in hex, both ways, so that neither the connection's character set nor its SQL mode can change it.
export const mysql: Dialect = {
  schema: schemas.mysql,
  findNamed: "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
  begin: "BEGIN",
  latest: " LOCK IN SHARE MODE",
  ifAbsent: "",
  raiseFence: " ON DUPLICATE KEY UPDATE fence = GREATEST(fence, VALUES(fence))",
  setResult: " ON DUPLICATE KEY UPDATE result = VALUES(result)",
  now: "UTC_TIMESTAMP(6)",
  json: "?",
  number: "?",
  values: (template, rows) => [`VALUES ${rows.map(() => `(${template})`).join(", ")}`, rows.flat()],
  lookUp(columns, table, key, rows) {
    // A locking read of a small table from end to end would lock all of it.
    const anyKey = rows.map(() => equalsEach(key)).join(" OR ");
    return [`SELECT ${columns} FROM ${table} FORCE INDEX (PRIMARY) WHERE ${anyKey}`, rows.flat()];
  },
  asText: (column) => `HEX(CAST(${column} AS BINARY))`,
  decode: (cell) => Buffer.from(String(cell), "hex").toString(),
  bind: ([text, values = []]) => [fill(text, (i) => mysqlLiteral(values[i] as Cell))],
};

function mysqlLiteral(cell: Cell): string {
  return typeof cell === "number" ? String(cell) : `X'${Buffer.from(cell).toString("hex")}'`;
}

/** Replaces each `?`, given its place from 0. */
function fill(template: string, replace: (place: number) => string): string {
  let place = 0;
  return template.replaceAll("?", () => replace(place++));
}

function equalsEach(columns: string[]): string {
  return columns.map((column) => `${column} = ?`).join(" AND ");
}
