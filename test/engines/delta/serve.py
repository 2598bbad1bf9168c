"""Answers each line of JSON on standard input by having delta-rs work on a table. See delta-rs.ts."""

import base64
import datetime
import json
import math
import sys

import pyarrow
from deltalake import DeltaTable, QueryBuilder, write_deltalake

MICROS_IN = {"s": 10**6, "ms": 10**3, "us": 1}


def plain(scalar):
    kind, types = scalar.type, pyarrow.types
    if not scalar.is_valid:
        return None
    if types.is_dictionary(kind):
        return plain(scalar.value)
    if types.is_struct(kind):
        return {field.name: plain(scalar[field.name]) for field in kind}
    if types.is_map(kind):
        return [[plain(entry[0]), plain(entry[1])] for entry in scalar.values]
    if types.is_nested(kind):
        return [plain(item) for item in scalar.values]
    if types.is_timestamp(kind):
        since_1970 = datetime.timedelta(microseconds=scalar.value * MICROS_IN[kind.unit])
        return (datetime.datetime(1970, 1, 1) + since_1970).isoformat(timespec="microseconds")

    value = scalar.as_py()
    if types.is_decimal(kind):
        return format(value, "f")
    if types.is_date(kind):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and abs(value) >= 2**53:
        return str(value)
    return value


def rows_of(reader):
    found = pyarrow.table(reader.read_all())
    return [{name: plain(found[name][row]) for name in found.column_names} for row in range(found.num_rows)]


def query(table, sql):
    # With several partitions, delta-rs 1.5 deals a file's batches out to threads before it applies the file's deletion
    # vector, and so drops the wrong rows: https://github.com/delta-io/delta-rs/pull/4692
    session = QueryBuilder()
    session.execute("SET datafusion.execution.target_partitions = 1").read_all()
    return rows_of(session.register("t", table).execute(sql))


def append(table, rows):
    write_deltalake(table, pyarrow.Table.from_pylist(rows, pyarrow.schema(table.schema().to_arrow())), mode="append")


ACTIONS = {
    "query": query,
    "changes": lambda table, first: rows_of(table.load_cdf(starting_version=first)),
    "append": append,
    "delete": lambda table, condition: table.delete(condition),
    "setProperties": lambda table, properties: table.alter.set_table_properties(properties),
    "optimize": lambda table: table.optimize.compact(),
    "checkpoint": lambda table: table.create_checkpoint(),
    "vacuum": lambda table: table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True),
    "history": lambda table: table.history(),
    "txnVersion": lambda table, app_id: table.transaction_version(app_id),
}

for line in sys.stdin:
    request = json.loads(line)
    try:
        table = DeltaTable(request["folder"], version=request.get("version"))
        reply = {"rows": ACTIONS[request["action"]](table, *request["args"])}
    except Exception as error:
        reply = {"error": f"delta-rs: {type(error).__name__}: {error}"[:4000]}
    print(json.dumps(reply), flush=True)
