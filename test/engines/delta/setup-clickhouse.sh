#!/usr/bin/env bash
# ClickHouse 26.7 as a reader of Delta tables on local disk: chDB's own x86-64 library from npm, called from conda-forge's Python.
# Usage: setup-clickhouse.sh DIR. Writes DIR/libchdb.so, and DIR/python, which off x86-64 runs under qemu.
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

cat >"$dir/python" <<SCRIPT
#!/usr/bin/env bash
unset PYTHONPATH PYTHONHOME
export AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=judge AWS_SECRET_ACCESS_KEY=judge-secret
exec ${x64[*]@Q} '$dir/env/bin/python3.13' "\$@"
SCRIPT
chmod +x "$dir/python"
