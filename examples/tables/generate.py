"""Write the same generated orders as JSON Lines and Parquet: python generate.py [FOLDER] [ROWS]."""

import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

START = datetime(2025, 1, 1, tzinfo=UTC)


def make_order(number: int, chance: random.Random) -> dict:
    customer = chance.randrange(40)
    return {
        "id": 9_007_199_254_740_993 + number,
        "placed": START + timedelta(seconds=chance.randrange(90 * 86_400)),
        "customer": {"id": customer, "country": ["de", "fr", "jp"][customer % 3]},
        "items": [
            {"sku": chance.randrange(500), "price": chance.randrange(100, 9000) / 100}
            for _ in range(chance.randint(1, 3))
        ],
        "coupon": chance.choice([None, None, "spring", "welcome"]),
        "returned": chance.random() < 0.2,
    }


def generate(folder: Path, rows: int = 200) -> None:
    chance = random.Random(0)
    orders = [make_order(number, chance) for number in range(rows)]
    folder.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(order, default=datetime.isoformat) + "\n" for order in orders)
    (folder / "orders.jsonl").write_text("".join(lines))
    pq.write_table(pa.Table.from_pylist(orders), folder / "orders.parquet", row_group_size=50_000)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "data"
    generate(target, *map(int, sys.argv[2:]))
