"""The application behind nginx. A GET reads a product, and a POST commits an order to the disk."""

import socketserver
import sqlite3
import threading

PRODUCTS = 2000
SCHEMA = f"""
pragma journal_mode = wal;
create table if not exists orders (product, note);
create table if not exists products as
  with recursive ids(id) as (select 1 union all select id + 1 from ids limit {PRODUCTS})
  select zeroblob(10000 + abs(random()) % 30000) as page from ids;
"""
FILE = "/srv/database/shop.db"
reader, writer = (sqlite3.connect(FILE, check_same_thread=False, isolation_level=None) for _ in range(2))
reading, writing = threading.Lock(), threading.Lock()


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        method, path, _ = self.rfile.readline().split()
        while self.rfile.readline().strip():
            pass
        product = int(path[1:]) % PRODUCTS + 1
        if method == b"POST":
            with writing:
                writer.execute("insert into orders values (?, randomblob(200))", [product])
        with reading:
            [(page,)] = reader.execute("select page from products where rowid = ?", [product])
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(page), page))


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64


writer.executescript(SCHEMA)
Server(("127.0.0.1", 8000), Handler).serve_forever()
