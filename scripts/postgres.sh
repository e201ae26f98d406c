#!/usr/bin/env bash
# A throw-away PostgreSQL on loopback, standing in for Lakebase in tests, the demo and benchmarks.
#   postgres.sh serve DIR PORT [SERVER OPTIONS]   creates the cluster if DIR has none
#   postgres.sh pool DIR PORT SERVER_PORT         a transaction pooler in front of it
# Both stay in the foreground. The role `relay` has what a Lakebase user is told to grant.
set -euo pipefail

command=$1 dir=$2 port=$3
shift 3
bin=$(find /usr/lib/postgresql -maxdepth 2 -name bin | sort -V | tail -n 1)
cd "$dir"

# Neither program runs as root.
as_user=()
if ((EUID == 0)); then
  chown -R nobody .
  as_user=(setpriv --reuid nobody --regid nogroup --clear-groups --pdeathsig keep)
fi

if [[ $command == pool ]]; then
  echo '"relay" "emulator-SECRET-lakebase"' >users.txt
  printf '%s\n' "[databases]" "* = host=127.0.0.1 port=$1" "[pgbouncer]" "listen_addr = 127.0.0.1" \
    "listen_port = $port" "unix_socket_dir =" "auth_type = scram-sha-256" "auth_file = users.txt" \
    "pool_mode = transaction" "server_reset_query_always = 1" >pgbouncer.ini
  chmod a+r users.txt pgbouncer.ini
  exec "${as_user[@]}" /usr/sbin/pgbouncer pgbouncer.ini
fi

if [[ ! -d data ]]; then
  "${as_user[@]}" "$bin/initdb" --pgdata data --username postgres --no-sync --no-locale \
    --encoding UTF8 --auth-local trust --auth-host scram-sha-256 >/dev/null
  "${as_user[@]}" "$bin/postgres" --single -F -D data postgres >/dev/null <<'SQL'
CREATE ROLE relay LOGIN PASSWORD 'emulator-SECRET-lakebase'
CREATE DATABASE databricks_postgres
GRANT CONNECT, CREATE ON DATABASE databricks_postgres TO relay
SQL
fi
exec "${as_user[@]}" "$bin/postgres" -D data -F -h 127.0.0.1 -p "$port" -k "$PWD" \
  -c shared_buffers=16MB "$@"
