#!/usr/bin/env bash
# ClickHouse 26.7 as a reader of Delta tables on local disk: chDB's own x86-64 library from npm, called from conda-forge's Python.
# Usage: setup-clickhouse.sh DIR. Writes DIR/chdb, which runs each argument as SQL and prints JSON lines. Off x86-64 it runs under qemu.
#   DIR/chdb "select * from deltaLakeLocal('/path')"
# It reads only tables that lie below the current folder. It takes some 4 s to start, so give it many statements at once.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: setup-clickhouse.sh DIR}"
dir=$(cd "$1" && pwd)
. "$here/common.sh"
conda_install "$dir/env" python=3.13
find_emulator
if [ ! -f "$dir/libchdb.so" ]; then
  (cd "$dir" && tar xzf "$(npm pack --silent @chdb/lib-linux-x64-gnu@26.7.3-stable.1)" && mv package/libchdb.so . && rm -r package ./*.tgz)
fi

cat >"$dir/run.py" <<'PYTHON'
import ctypes as c, os, sys

class Result(c.Structure):
    _fields_ = [('buf', c.c_void_p), ('len', c.c_size_t), ('vec', c.c_void_p), ('elapsed', c.c_double),
                ('rows', c.c_uint64), ('bytes', c.c_uint64), ('error', c.c_char_p)]

lib = c.CDLL(os.path.join(os.path.dirname(__file__), 'libchdb.so'))
lib.connect_chdb.restype = c.POINTER(c.c_void_p)
lib.query_conn.restype = c.POINTER(Result)
lib.query_conn.argtypes = [c.c_void_p, c.c_char_p, c.c_char_p]
connection = lib.connect_chdb(1, (c.c_char_p * 1)(b'clickhouse'))
status = 0
for text in sys.argv[1:]:
    result = lib.query_conn(connection[0], text.encode(), b'JSONEachRow').contents
    if result.error:
        status = 1
        print(result.error.decode(errors='replace'), file=sys.stderr, flush=True)
    elif result.len:
        os.write(1, c.string_at(result.buf, result.len))
lib.close_conn(connection)
os._exit(status)
PYTHON
cat >"$dir/chdb" <<SCRIPT
#!/usr/bin/env bash
unset PYTHONPATH PYTHONHOME
export TZ=UTC AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=judge AWS_SECRET_ACCESS_KEY=judge-secret
exec ${x64[*]@Q} '$dir/env/bin/python3.13' '$dir/run.py' "\$@"
SCRIPT
chmod +x "$dir/chdb"
"$dir/chdb" 'select version() as clickhouse'
