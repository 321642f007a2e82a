#!/usr/bin/env python3
"""Time how long writes take to reach an index, one after another, for `benches/restart.sh`.

    write_delay.py HOST:PORT URL SECONDS

Each turn gives a row of `bench.rows` a new vector, and times the fresh search that follows. So any pause of the
index's writes shows, whole, in the longest turn.
"""

import json
import sys
import time
from urllib.request import Request, urlopen

import numpy as np
from cassandra.cluster import Cluster


def main() -> None:
    db, url, seconds = sys.argv[1:]
    host, port = db.rsplit(":", 1)
    delays = []
    with Cluster([host], port=int(port)) as cluster:
        session = cluster.connect()
        vectors = {row.id: row.embedding for row in session.execute("SELECT id, embedding FROM bench.rows LIMIT 200")}
        update = session.prepare("UPDATE bench.rows SET embedding = ? WHERE id = ?")
        random, end = np.random.default_rng(0), time.monotonic() + float(seconds)
        while time.monotonic() < end:
            key = int(random.choice(list(vectors)))
            vector = (vectors[key] + random.normal(0, 0.002, len(vectors[key]))).tolist()
            body = json.dumps({"vector": vector, "limit": 1, "fresh": True}).encode()
            search = Request(f"{url}/api/v1/indexes/bench/by_v/ann", body, {"Content-Type": "application/json"})
            session.execute(update, (vector, key))
            began = time.monotonic()
            with urlopen(search) as response:
                response.read()
            delays.append(1000 * (time.monotonic() - began))
            time.sleep(0.01)
    p50, p99 = np.percentile(delays, [50, 99])
    print(f"{len(delays)} writes showed, in ms: median {p50:.1f}, p99 {p99:.1f}, longest {max(delays):.1f}")


if __name__ == "__main__":
    main()
