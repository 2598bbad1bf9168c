# Answers each line of JSON on standard input, which holds a statement, with its rows from ClickHouse.
import ctypes as c
import json
import os
import sys


class Result(c.Structure):
    _fields_ = [
        ("buf", c.c_void_p),
        ("len", c.c_size_t),
        ("vec", c.c_void_p),
        ("elapsed", c.c_double),
        ("rows", c.c_uint64),
        ("bytes", c.c_uint64),
        ("error", c.c_char_p),
    ]


# ClickHouse reads only below the folder that it starts in.
os.chdir(os.environ["TABLES"])
chdb = c.CDLL(os.environ["LIBCHDB"])
chdb.connect_chdb.restype = c.POINTER(c.c_void_p)
chdb.query_conn.restype = c.POINTER(Result)
chdb.query_conn.argtypes = [c.c_void_p, c.c_char_p, c.c_char_p]
connection = chdb.connect_chdb(1, (c.c_char_p * 1)(b"clickhouse"))

for line in sys.stdin:
    result = chdb.query_conn(connection[0], json.loads(line).encode(), b"JSONEachRow").contents
    if result.error:
        reply = {"error": result.error.decode(errors="replace")}
    else:
        reply = {"rows": [json.loads(row) for row in c.string_at(result.buf, result.len).splitlines()]}
    print(json.dumps(reply), flush=True)

chdb.close_conn(connection)
os._exit(0)
