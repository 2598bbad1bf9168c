"""Answers each line of JSON on standard input with the rows that Spark or pyarrow reads. See engines.ts."""

import base64
import datetime
import decimal
import functools
import json
import math
import os
import sys

import pyarrow.parquet
from pyspark.sql import SparkSession


@functools.cache
def spark():
    return (
        SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.shuffle.partitions", "1")
        .getOrCreate()
    )


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and abs(value) >= 2**53:
        return str(value)
    return value


def table_for(request):
    if "pyarrow" in request:
        return pyarrow.parquet.read_table(request["pyarrow"], page_checksum_verification=True)
    frames = [spark().sql(statement) for statement in request["spark"]]
    return frames[-1].toArrow()


# The JVM inherits standard output, and must not write among the replies.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

for line in sys.stdin:
    try:
        rows = table_for(json.loads(line)).to_pylist(maps_as_pydicts="strict")
        reply = {"rows": plain(rows)}
    except Exception as error:
        reply = {"error": f"{type(error).__name__}: {error}"[:4000]}
    print(json.dumps(reply), file=replies, flush=True)
