# shellcheck shell=bash
# A real server that collapses, for the demo and the benchmarks: nginx as a small cache in front of
# a slow origin. It needs cluster.sh.

CACHE_HOST=127.0.0.1:8080

# cache_start FILES RATE ORIGIN_RATE: serves a file of 32 KiB under any name. The cache holds FILES
# of them, a multiple of 32, and the least recently used gives way. A connection gets RATE files a
# second, and the origin gives ORIGIN_RATE in all. log/cache-reads has each read's end, its seconds,
# and HIT or MISS.
cache_start() {
  local home=$CLUSTER_DIR/cache kind
  install -d -o nobody "$home"
  install -o nobody /dev/null "$CLUSTER_DIR/log/cache-reads"
  truncate -s 32K "$home/file"
  # A full index evicts at once, where max_size would wait for the cache manager. A name takes 128 bytes.
  cat >"$home/nginx.conf" <<END
daemon off;
pid pid;
error_log stderr;
events {}
http {
  $(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path temporary;"; done)
  log_format reads '\$msec \$request_time \$upstream_cache_status';
  limit_req_zone \$connection zone=client:1m rate=$2r/s;
  limit_req_zone origin zone=origin:1m rate=$3r/s;
  proxy_cache_path store keys_zone=names:$((8192 + $1 * 128));
  server {
    listen $CACHE_HOST;
    access_log $CLUSTER_DIR/log/cache-reads reads;
    location / {
      limit_req zone=client burst=1000;
      proxy_cache names;
      proxy_cache_valid 1h;
      proxy_pass http://unix:$home/origin;
    }
  }
  server {
    listen unix:$home/origin;
    access_log off;
    root $home;
    limit_req zone=origin burst=1000;
    try_files /file =404;
  }
}
END
  daemon_start cache setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups \
    nginx -p "$home" -c nginx.conf -e stderr
  await_port cache "src $CACHE_HOST"
}

# cache_reads_since TIME: prints the reads a second, their mean milliseconds and the percentage of hits.
cache_reads_since() {
  LC_ALL=C awk -v from="$1" -v now="${EPOCHREALTIME/,/.}" '
    $1 >= from { reads++; time += $2; hits += $3 == "HIT" }
    END { n = reads ? reads : 1; printf "%d %d %d\n", reads / (now - from), 1000 * time / n, 100 * hits / n }' \
    "$CLUSTER_DIR/log/cache-reads"
}
