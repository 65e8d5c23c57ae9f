#!/bin/bash
# Usage: tests/attach/servers.sh STACKTAP [SERVER...]
# Attaches to real servers under load on loopback, profiles them and detaches, three times each, as the calling user.
# Fails if a request does. Needs redis-server, redis-tools, nginx-light, python3, nodejs, default-jdk-headless and wrk.
set -euo pipefail

stacktap=$(realpath "$1")
shift
[ $# -gt 0 ] || set -- redis nginx python node java
scratch=$(mktemp -d)
chmod 755 "$scratch"
cd "$scratch"
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$scratch"' EXIT

serve_redis() { exec redis-server --bind 127.0.0.1 --port "$port" --save ''; }

serve_nginx() {
  cat >nginx.conf <<END
daemon off; worker_processes 2; pid nginx.pid; events {}
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:$port; return 200 hello; }
}
END
  PATH=$PATH:/usr/sbin exec nginx -p . -e stderr -c nginx.conf
}

serve_python() {
  exec python3 -c "
from http.server import *
class Hello(BaseHTTPRequestHandler):
    protocol_version, wbufsize = 'HTTP/1.1', -1
    def log_message(*_): pass
    def do_GET(self):
        self.send_response(200); self.send_header('Content-Length', 5); self.end_headers(); self.wfile.write(b'hello')
ThreadingHTTPServer(('127.0.0.1', $port), Hello).serve_forever()"
}

serve_node() { exec node -e "require('http').createServer((_, reply) => reply.end('hello')).listen($port, '127.0.0.1')"; }

serve_java() {
  cat >Hello.java <<END
public class Hello {
  public static void main(String[] arguments) throws Exception {
    var server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress("127.0.0.1", $port), 64);
    server.createContext("/", call -> { call.sendResponseHeaders(200, 5); call.getResponseBody().write("hello".getBytes()); call.close(); });
    server.start();
  }
}
END
  exec java -Dsun.net.httpserver.nodelay=true Hello.java
}

# Each runs until SIGTERM, prints how many requests were answered, and fails if one was not.
load_redis() {
  exec python3 -c "
import itertools, signal, socket, sys
signal.signal(signal.SIGTERM, lambda *_: (print(batch * 100), sys.exit()))
stream = socket.create_connection(('127.0.0.1', $port), 30).makefile('rwb')
for batch in itertools.count():
    stream.write(b'INCR n\r\n' * 100); stream.flush()
    for n in range(1, 101): assert stream.readline() == b':%d\r\n' % (batch * 100 + n)"
}

load_http() {
  wrk -t1 -c4 -d600 --timeout 30 "http://127.0.0.1:$port/" >wrk.out &
  trap 'kill -INT $!' TERM
  wait || wait
  ! grep -E 'Socket errors|Non-2xx' wrk.out >&2 && awk '/requests in/ { print $1 }' wrk.out
}

for name; do
  port=$(python3 -c "import socket; s = socket.socket(); s.bind(('127.0.0.1', 0)); print(s.getsockname()[1])")
  "serve_$name" >server.log 2>&1 &
  server=$!
  until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
    kill -0 "$server" || { cat server.log && exit 1; }
    sleep 0.1
  done
  if [ "$name" = redis ]; then load_redis >answered & else load_http >answered & fi
  load=$!
  for round in 1 2 3; do
    "$stacktap" -d 1 -f "$round.stacktap" "$server"
    "$stacktap" detach "$server"
  done
  kill "$load"
  wait "$load"
  kill "$server"
  wait "$server" || [ $? = 143 ]
  "$stacktap" report -o json ./?.stacktap | python3 -c "
import json, sys
report = json.load(sys.stdin)
assert report['samples'] > 0 and $(cat answered) > 0
print('$name: $(cat answered) requests, none failed; {samples} samples, {rooted_share:.1%} rooted,'.format(**report),
      '{:.1%} unsampled'.format(report['unsampled'] / report['total']), *report['notes'])"
done
