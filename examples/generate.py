"""Write the made-up data of docs/examples.md: python3 examples/generate.py FOLDER"""

import csv
import json
import math
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

Row = tuple[object, ...]

MONDAY = datetime(2031, 5, 5)
HOTSPOTS = [  # latitude, longitude, spread in metres, pickups, usual fare, and the hours of events
    (52.5251, 13.3694, 40, 400, 14, None),
    (52.5147, 13.2395, 60, 250, 21, (21, 45)),
    (52.3650, 13.5100, 90, 150, 55, None),
]
METRES_IN_A_DEGREE = 111_195
SEGMENTS = [  # plan, whether they have the app, orders a year, usual basket, customers
    ("basic", False, 4, 30, 300),
    ("plus", True, 25, 45, 200),
    ("pro", True, 12, 400, 100),
]
TOPICS = {
    "sport": ("match goal coach league striker", 300),
    "finance": ("bank rates bond shares inflation", 200),
    "health": ("clinic vaccine doctor patients trial", 120),
    "travel": ("flight hotel airport beach visa", 60),
}
COMMON_WORDS = "the a of in on new after says today report"


def payments(random: Random, honest_count: int, ring_sizes: Iterable[int]) -> Iterator[Row]:
    """Rows of account, device, address, card and ring.

    A household shares an address, and often a tablet. A ring shares a few devices, cards and
    addresses. Anyone may pay from a café, or from one of a mobile carrier's few addresses.
    """

    def address(own: str) -> str:
        cafe, carrier = (
            f"cafe{random.randrange(honest_count // 200)}",
            f"carrier{random.randrange(3)}",
        )
        return random.choices([own, cafe, carrier], [6, 1, 3])[0]

    household = 0
    for account in range(honest_count):
        household += account % 5 == 0 or random.random() < 0.3
        for _ in range(random.randint(1, 4)):
            device = f"tablet{household}" if random.random() < 0.3 else f"phone{account}"
            card = f"card{account}" if random.random() < 0.9 else ""
            yield account, device, address(f"home{household}"), card, "none"
    account = honest_count
    for ring, size in enumerate(ring_sizes):
        for _ in range(size):
            for _ in range(random.randint(3, 5)):
                device, own, card = (
                    f"{kind}{ring}-{random.randrange(3)}" for kind in ("burner", "proxy", "stolen")
                )
                yield account, device, address(own), card, f"ring{ring}"
            account += 1


def pickups(random: Random) -> Iterator[Row]:
    """Two taxi ranks and a stadium with two events, among two days' pickups all over a city."""
    for latitude, longitude, spread, count, fare, events in HOTSPOTS:
        north = spread / METRES_IN_A_DEGREE
        east = north / math.cos(math.radians(latitude))
        for _ in range(count):
            place = random.gauss(latitude, north), random.gauss(longitude, east)
            hour = random.choice(events) + random.random() / 2 if events else random.uniform(0, 48)
            yield *place, hour, fare + random.randint(-5, 5)
    for _ in range(2000):
        place = random.uniform(52.35, 52.65), random.uniform(13.1, 13.7)
        yield *place, random.uniform(0, 48), random.randint(6, 40)


def customers(random: Random) -> Iterator[Row]:
    """Three kinds of customer. One basket in twenty is not known."""
    for plan, has_app, orders, basket, count in SEGMENTS:
        for _ in range(count):
            spent = round(basket * random.gauss(1, 0.1), 2) if random.random() < 0.95 else ""
            joined = (MONDAY - timedelta(days=random.randrange(orders * 40))).date()
            yield plan, has_app, round(orders * random.gauss(1, 0.1), 1), spent, joined


def documents(random: Random) -> Iterator[Row]:
    """Headlines, with embeddings of 64 numbers and of any length about each topic's direction."""

    def noise() -> list[float]:
        return [random.gauss(0, 1) for _ in range(64)]

    centres = {topic: noise() for topic in TOPICS}
    for topic, (words, count) in (TOPICS | {"other": ("cat moon chess tulip opera", 40)}).items():
        for number in range(count):
            centre, length = centres.get(topic) or noise(), random.uniform(0.2, 5)
            vector = [
                round(length * (c + 0.6 * n), 4) for c, n in zip(centre, noise(), strict=True)
            ]
            text = random.sample(COMMON_WORDS.split(), 3) + random.choices(
                words.split(), [9, 6, 3, 1, 1], k=2
            )
            yield f"{topic}{number:03}", topic, " ".join(text), vector


def write(path: Path, header: str, rows: Iterable[Row]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def write_payments(path: Path, rows: Iterable[Row], random: Random) -> None:
    numbered = ((f"t{n}", *row, random.randint(5, 200)) for n, row in enumerate(rows))
    write(path, "txn account_id device_id ip card ring amount", numbered)


def write_places(path: Path, rows: Iterable[Row]) -> None:
    features = [
        {
            "type": "Feature",
            "id": f"trip{number:04}",
            "geometry": {"type": "Point", "coordinates": [longitude, latitude]},
            "properties": {
                "at": f"{MONDAY + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ}",
                "fare": fare,
            },
        }
        for number, (latitude, longitude, hour, fare) in enumerate(rows)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_payments(folder / "payments.csv", payments(Random(1), 3000, [14, 10, 8]), Random(1))
    write_places(folder / "pickups.geojson", pickups(Random(2)))
    numbered = ((f"c{number:03}", *row) for number, row in enumerate(customers(Random(3))))
    write(folder / "customers.csv", "id plan has_app orders basket joined", numbered)
    write(folder / "documents.csv", "id topic text embedding", documents(Random(4)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
